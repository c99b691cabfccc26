package sensor

import (
	"io"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/creack/pty"

	"sublet/internal/model/health"
	"sublet/test/testenv"
)

func TestTerminalCountsEachKeyAndNoOutput(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	typed, chatty := r.startTerminal("exec cat"), r.startTerminal("while echo x; do sleep 0.1; done")
	go func() { _, _ = io.Copy(io.Discard, chatty.master) }()
	// With an old modification time, the next output is sure to move it.
	r.touch(chatty.device, time.Now().Add(-time.Hour))
	r.tracks(r.open(), terminalsName, typed.key)
}

func TestTerminalOfTheGuestIsNotInput(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var guest atomic.Int64
	r.opts.IsGuest = func(pid int) bool { return int64(pid) == guest.Load() }
	guests := r.startTerminal("exec cat")
	guest.Store(int64(guests.pid))
	s := r.open()
	s.SetAlert(true)
	r.ignores(s, "the guest's terminal", guests.key)
	if got := s.Read(); got.Sensor != "boot" {
		t.Errorf("got %+v", got)
	}
	// Opening a terminal is input too, and a key shows only once the terminal is watched.
	owners := r.startTerminal("while read line; do :; done")
	r.awaitCheck(s, terminalsName, health.Works, "watched: 2")
	r.awaitQuiet(s)
	r.sees(s, terminalsName, owners.key)
}

func TestOpeningATerminalIsInputOnceItHasAProcess(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	s := r.open()
	s.SetAlert(true)
	master, slave, err := pty.Open()
	r.must(err)
	defer master.Close()
	defer slave.Close()
	r.link(slave.Name(), slave.Name())
	r.awaitCheck(s, terminalsName, health.Works, "watched: 1")
	login := r.command("sleep", "600")
	login.Stdin, login.SysProcAttr.Setctty = slave, true
	r.start(login)
	testenv.Eventually(t, "the login to be input", func() bool { return s.Read().Sensor == terminalsName })
}

func TestTerminalsIdleTimeIsKnownAtStart(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	then := time.Now().Add(-time.Hour).Truncate(time.Second)
	r.touch(r.startTerminal("exec sleep 600").device, then)
	if got := r.open().Read(); !got.LastInput.Equal(then) {
		t.Errorf("got %+v, want %v", got, then)
	}
}

func TestOwnTerminalCountsALineThatNothingReads(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	own := r.startTerminal("exec sleep 600")
	r.must(os.Remove(r.path(own.device)))
	r.link("dev/tty", own.device)
	s := r.open()
	r.sees(s, terminalsName, own.key)
	r.ignores(s, "the same unread line", func() {})
	r.sees(s, terminalsName, own.key)
}
