package proc

import (
	"errors"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// Status reads the process's status file.
func (d Dir) Status() (Status, error) { return readStatus(unix.AT_FDCWD, d.Path("status")) }

func readStatus(dir int, name string) (Status, error) {
	fd, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return Status{}, err
	}
	defer unix.Close(fd)
	text := make([]byte, 0, 2048)
	for {
		n, err := unix.Read(fd, text[len(text):cap(text)])
		if err != nil {
			return Status{}, err
		}
		text = text[:len(text)+n]
		if len(text) < cap(text) {
			return parseStatus(text)
		}
		text = append(text, 0)[:len(text)]
	}
}

// Gone reports whether err means that the process no longer exists.
func Gone(err error) bool { return errors.Is(err, unix.ESRCH) || errors.Is(err, unix.ENOENT) }

// Handle is one process, with its status when that was last read. It holds the
// process's folder open, so it never comes to mean another that is given the same id.
type Handle struct {
	PID int
	Status
	dir int
}

// Open returns a handle on a process of this machine.
func Open(pid int) (*Handle, error) {
	dir, err := unix.Open(string(Of(pid)), unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	p := &Handle{PID: pid, dir: dir}
	if err := p.Refresh(); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Refresh reads the status again. If that fails, the old one stays.
func (p *Handle) Refresh() error {
	s, err := readStatus(p.dir, "status")
	if err == nil {
		p.Status = s
	}
	return err
}

// Close gives up the handle, and leaves the process as it is.
func (p *Handle) Close() { _ = unix.Close(p.dir) }

// Signal sends sig. That the process is gone is no error.
func (p *Handle) Signal(sig syscall.Signal) error {
	err := unix.PidfdSendSignal(p.dir, sig, nil, 0)
	if errors.Is(err, unix.ENOSYS) {
		if err = p.Refresh(); err == nil {
			err = unix.Kill(p.PID, sig)
		}
	}
	if Gone(err) {
		return nil
	}
	return err
}

// Thread is one thread of a process.
type Thread struct {
	PID, TID int
	Status
}

// ThreadIDs lists the process's threads.
func (p *Handle) ThreadIDs() []int {
	if p.Threads <= 1 {
		return []int{p.PID}
	}
	fd, err := unix.Openat(p.dir, "task", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	dir := os.NewFile(uintptr(fd), "task")
	defer dir.Close()
	ids, _ := idsIn(dir)
	return ids
}

// Awake returns the threads that are neither stopped nor dead.
func (p *Handle) Awake() []Thread {
	var threads []Thread
	for _, tid := range p.ThreadIDs() {
		s, err := p.Status, error(nil)
		if tid != p.PID {
			s, err = readStatus(p.dir, "task/"+strconv.Itoa(tid)+"/status")
		}
		if err == nil && !s.Halted() {
			threads = append(threads, Thread{p.PID, tid, s})
		}
	}
	return threads
}

// Signal sends sig to a process. That the process is gone is no error. Signal 0 only
// asks whether this user may send one.
func Signal(pid int, sig syscall.Signal) error {
	if err := syscall.Kill(pid, sig); !errors.Is(err, syscall.ESRCH) {
		return err
	}
	return nil
}

// Terminate asks a process to exit, and continues it in case it is stopped.
func Terminate(pid int) error {
	return errors.Join(Signal(pid, syscall.SIGTERM), Signal(pid, syscall.SIGCONT))
}
