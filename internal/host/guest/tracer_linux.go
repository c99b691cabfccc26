package guest

import (
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"sublet/internal/host/proc"
)

const (
	// seizeTimeout bounds the wait for one request. Seizing waits for an exec in progress,
	// which at idle priority on a busy machine can take seconds.
	seizeTimeout = 20 * time.Millisecond
	// releaseTimeout bounds the wait for the kernel to let the held threads go.
	releaseTimeout = time.Second
)

// tracer holds threads in a tracer's stop, which a parent cannot see; see ptrace(2).
//
// The kernel lets them go if this process dies. So each is also sent SIGSTOP, which it
// leaves pending while it is held, and which SIGCONT discards before a release.
type tracer struct {
	workers []*traceWorker
	// held is by thread id.
	held map[int]heldThread
	stepping
}

type heldThread struct {
	pid int
	by  *traceWorker
}

// traceWorker is a thread of this process, since only the one that has seized a thread
// may act on it. When it exits, the kernel releases all that it holds, even those that
// have yet to stop, which PTRACE_DETACH cannot.
type traceWorker struct {
	tid      int
	requests chan func()
	// stuck is set once a request has taken too long.
	stuck bool
}

func newTraceWorker() *traceWorker {
	w, started := &traceWorker{requests: make(chan func(), 16)}, make(chan struct{})
	var serve func()
	serve = func() {
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() {
			// Go never ends the first thread, so this keeps it taken until another is found.
			go serve()
			<-started
			runtime.UnlockOSThread()
			return
		}
		w.tid = unix.Gettid()
		close(started)
		for request := range w.requests {
			request()
		}
	}
	go serve()
	<-started
	return w
}

// do reports whether a request succeeded in time. One that is late is still carried out.
func (w *traceWorker) do(request func() error) bool {
	result := make(chan error, 1)
	select {
	case w.requests <- func() { result <- request() }:
	default:
		return false
	}
	select {
	case err := <-result:
		return err == nil
	case <-time.After(seizeTimeout):
		w.stuck = true
		return false
	}
}

// hold reports whether the thread will run no more of its own code. That is refused for
// one that is traced already or set-user-ID, and by some settings of Yama or seccomp. A
// nil tracer holds nothing.
func (t *tracer) hold(thread proc.Thread) bool {
	if t == nil {
		return false
	}
	if _, held := t.held[thread.TID]; held {
		return true
	}
	if t.held == nil {
		t.held = map[int]heldThread{}
	}
	if len(t.workers) == 0 || t.workers[len(t.workers)-1].stuck {
		t.workers = append(t.workers, newTraceWorker())
	}
	w := t.workers[len(t.workers)-1]
	seized := w.do(func() error {
		if err := unix.PtraceSeize(thread.TID); err != nil {
			return err
		}
		return unix.PtraceInterrupt(thread.TID)
	})
	if seized || w.stuck {
		t.held[thread.TID] = heldThread{thread.PID, w}
	}
	return seized
}

// note is for each status that wait4 returns. If a held thread has stopped to take a
// signal, the wait has taken that from it. It is given back, and the thread stops again
// before the first instruction of its handler. It reports whether the thread was held.
func (t *tracer) note(tid int, status unix.WaitStatus) bool {
	thread, held := t.held[tid]
	switch {
	case !held:
	case !status.Stopped():
		delete(t.held, tid)
	case t.goOn != nil:
		t.stepped(tid, status)
	case status>>16 == 0 && status.StopSignal() != syscallStop:
		thread.by.do(func() error {
			_ = unix.PtraceInterrupt(tid)
			return unix.PtraceCont(tid, int(status>>8&0xff))
		})
	}
	return held
}

// drop releases one thread, if it has stopped, and not to take a signal.
func (t *tracer) drop(tid int) {
	if t == nil {
		return
	}
	thread, held := t.held[tid]
	if held && thread.by.do(func() error {
		var info unix.Siginfo
		_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GETSIGINFO, uintptr(tid), 0, uintptr(unsafe.Pointer(&info)), 0, 0)
		if errno != 0 || info.Code>>8 != unix.PTRACE_EVENT_STOP {
			return unix.EBUSY
		}
		return unix.PtraceDetach(tid)
	}) {
		delete(t.held, tid)
	}
}

// renew makes SIGSTOP pending again, in case a SIGCONT has discarded it.
func (t *tracer) renew() {
	if t == nil {
		return
	}
	for tid, thread := range t.held {
		_ = unix.Tgkill(thread.pid, tid, unix.SIGSTOP)
	}
}

// release lets every thread go.
func (t *tracer) release() {
	if t == nil {
		return
	}
	for _, w := range t.workers {
		close(w.requests)
	}
	began := time.Now()
	for _, w := range t.workers {
		for unix.Tgkill(unix.Getpid(), w.tid, 0) == nil && time.Since(began) < releaseTimeout {
			time.Sleep(freezePause / 4)
		}
	}
	*t = tracer{}
}
