package locks

import (
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"
)

// holder is this process as a job with an OFD lock. It only notes that it is frozen.
type holder struct {
	file   *os.File
	frozen bool
	// beforeFreeze, if set, is the last thing that it does before its next freeze.
	beforeFreeze func()
}

func newHolder(t *testing.T) *holder {
	file, err := os.Create(t.TempDir() + "/data")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = file.Close() })
	return &holder{file: file, frozen: true}
}

func (h *holder) set(kind int16) {
	_ = unix.FcntlFlock(h.file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: kind})
}

func (h *holder) PIDs() []int { return []int{os.Getpid()} }

func (h *holder) Step(func(bool) bool) {}

func (h *holder) Thaw() error {
	h.frozen = false
	return nil
}

func (h *holder) Freeze() error {
	if h.beforeFreeze != nil {
		h.beforeFreeze()
	}
	h.frozen, h.beforeFreeze = true, nil
	return nil
}

func TestAJobIsLeftFrozenOnlyWithNoLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w Watch
		h := newHolder(t)
		if w.Begin(h) || !h.frozen {
			t.Fatal("a job with no lock was thawed")
		}
		h.set(unix.F_WRLCK)
		if !w.Begin(h) || !w.Poll(h) || h.frozen {
			t.Fatal("a job with a lock does not run on")
		}
		h.set(unix.F_UNLCK)
		h.beforeFreeze = func() { h.set(unix.F_WRLCK) }
		if !w.Poll(h) || h.frozen {
			t.Fatal("a job that took its lock again stays frozen")
		}
		h.set(unix.F_UNLCK)
		if w.Poll(h) || !h.frozen || w.Kept() != "" {
			t.Fatalf("a job that let go is not simply frozen: %s", w.Kept())
		}
	})
}

func TestALastingLockIsWaitedForOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w Watch
		h := newHolder(t)
		reclaim := func(want time.Duration) {
			t.Helper()
			began := time.Now()
			_ = h.Freeze()
			for waiting := w.Begin(h); waiting; waiting = w.Poll(h) {
				time.Sleep(time.Second)
			}
			if time.Since(began) != want || !h.frozen || !strings.Contains(w.Kept(), h.file.Name()) {
				t.Fatalf("after %v, want %v: %q", time.Since(began), want, w.Kept())
			}
			w.Cancel()
		}
		h.set(unix.F_WRLCK)
		reclaim(Patience)
		w.Observe(h.PIDs())
		reclaim(0)
		h.set(unix.F_UNLCK)
		w.Observe(h.PIDs())
		h.set(unix.F_WRLCK)
		reclaim(Patience)
	})
}
