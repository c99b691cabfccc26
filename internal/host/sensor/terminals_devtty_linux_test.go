package sensor

import (
	"os"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"sublet/internal/host/proc"
	"sublet/internal/model/health"
)

// makeDevice gives the rig a node of its own for a device, last read an hour ago.
func (r *rig) makeDevice(name, like string) string {
	var stat unix.Stat_t
	r.must(unix.Stat(like, &stat))
	_ = os.Remove(r.path(name))
	if err := unix.Mknod(r.path(name), unix.S_IFCHR|0o666, int(stat.Rdev)); err != nil {
		r.Skipf("making a device node needs root: %v", err)
	}
	r.touch(name, time.Now().Add(-time.Hour))
	return r.path(name)
}

// startOldTerminal starts a terminal whose access time never moves, as before
// Linux 6.5 for reads through /dev/tty. The script has that device in $TTY.
func (r *rig) startOldTerminal(script string) shell {
	if !exists(r.path("dev/tty")) {
		r.setenv("TTY", r.makeDevice("dev/tty", "/dev/tty"))
	}
	sh := r.startTerminal(script)
	r.makeDevice(sh.device, sh.device)
	return sh
}

// openWithOnly opens sensors that know no processes but the shells' own, so that
// other tests' terminals play no part.
func (r *rig) openWithOnly(shells ...shell) *Set {
	r.must(os.Remove(r.path("proc")))
	for _, sh := range shells {
		r.link(string(proc.Of(sh.pid)), string(proc.Of(sh.pid)))
	}
	s := r.open()
	r.awaitCheck(s, terminalsName, health.Works, "watched")
	return s
}

func TestKeyReadThroughDevTTYIsInput(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"pager":  `exec cat "$TTY"`,
		"prompt": `read first <"$TTY"; read second <"$TTY"; exec sleep 600`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			owners := r.startOldTerminal(script)
			r.tracks(r.openWithOnly(owners), terminalsName, owners.key)
		})
	}
}

func TestGuestsReadThroughDevTTYIsNotInput(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var guest atomic.Int64
	r.opts.IsGuest = func(pid int) bool { return int64(pid) == guest.Load() }
	guests := r.startOldTerminal(`while read line <"$TTY"; do :; done`)
	owners := r.startOldTerminal(`exec cat "$TTY"`)
	guest.Store(int64(guests.pid))
	s := r.openWithOnly(guests, owners)
	r.awaitQuiet(s)
	r.ignores(s, "a change of mode", func() { s.SetAlert(true) })
	r.awaitQuiet(s)
	r.ignores(s, "the guest's read", guests.key)
	r.sees(s, terminalsName, owners.key)
}

func TestReadThroughDevTTYByATerminalThatHasGoneIsNotInput(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	s := r.openWithOnly(r.startOldTerminal("exec sleep 600"))
	r.ignores(s, "a short-lived terminal", func() { r.startTerminal(`read line <"$TTY"`).key() })
}
