//go:build linux

package e2e

import (
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"sublet/internal/model/lease"
	"sublet/test/desk"
	"sublet/test/testenv"
)

// longGrace outlasts any test, so that a starved guest is not killed while it saves.
const longGrace = "--grace=1h"

// saver is a guest that takes a second to save its work when it is told to end.
var saver = []string{"sh", "-c", `trap 'trap "" HUP TERM; sleep 1; exit 3' HUP TERM; touch started; while :; do sleep 0.05; done`}

func awaitFile(d *desk.Desk, name string) {
	testenv.Eventually(d, name, func() bool {
		_, err := os.Stat(d.Dir + "/" + name)
		return err == nil
	})
}

func TestASignalThatComesTwiceLeavesTheGracePeriod(t *testing.T) {
	t.Parallel()
	d := desk.New(t)
	run := d.Start(desk.Run(saver, longGrace)...)
	awaitFile(d, "started")
	run.Signal(syscall.SIGTERM)
	run.AwaitPrinted("no more work")
	run.Signal(syscall.SIGTERM)
	run.Signal(syscall.SIGHUP)
	if status := run.ExitStatus(); status != 3 {
		t.Errorf("status %d, want the guest's own", status)
	}
}

func TestALogThatNobodyReadsDoesNotKillTheAgent(t *testing.T) {
	t.Parallel()
	d := desk.New(t)
	reader, writer, err := os.Pipe()
	d.Must(err, reader.Close())
	defer writer.Close()
	run := d.Command(desk.Binary, "run", "sh", "-c", "sleep 0.2; exit 4")
	run.Stderr = writer
	_ = run.Run()
	if run.ProcessState.ExitCode() != 4 {
		t.Errorf("it ended with %v", run.ProcessState)
	}
}

func TestCtrlZFreezesTheGuestBeforeSubletStops(t *testing.T) {
	t.Parallel()
	d := desk.New(t)
	run := d.Start(desk.Run(desk.Stubborn)...)
	d.AwaitRunning()
	run.Signal(syscall.SIGTSTP)
	d.AwaitFrozen()
	testenv.Eventually(t, "sublet to stop", func() bool { return desk.Frozen(run.Process.Pid) })
	run.Signal(syscall.SIGCONT)
	d.AwaitRunning()
	run.AwaitPrinted("sublet was suspended")
}

func TestAGuestsTerminalModesLastOnlyWhileItRuns(t *testing.T) {
	t.Parallel()
	d := desk.New(t)
	run := d.Command(desk.Binary, "run", "sh", "-c", "stty raw; exec sleep 600")
	master, err := pty.Start(run)
	d.Must(err)
	defer master.Close()
	defer func() { d.Must(run.Process.Signal(syscall.SIGTERM)); _ = run.Wait() }()
	fd := int(master.Fd())
	go func() { _, _ = io.Copy(io.Discard, master) }()
	awaitRaw := func(want bool) {
		testenv.Eventually(t, "the terminal's modes to change", func() bool {
			modes, err := unix.IoctlGetTermios(fd, unix.TCGETS)
			return err == nil && (modes.Lflag&unix.ISIG == 0) == want
		})
	}
	awaitRaw(true)
	d.Press()
	awaitRaw(false)
	d.Leave()
	awaitRaw(true)
}

func TestALeftGuestIsShownAndGoesOnlyToTheSameRun(t *testing.T) {
	t.Parallel()
	d := desk.New(t)
	first := d.Start(desk.Run(saver, longGrace)...)
	awaitFile(d, "started")
	first.Kill()
	testenv.Eventually(t, "status to show the guest", func() bool { return strings.Contains(d.Status().Hint, "left frozen") })

	elsewhere := d.Command(desk.Binary, desk.Run(saver, longGrace)...)
	elsewhere.Dir = d.Keep
	other := d.Launch(elsewhere)
	other.AwaitPrinted("waits its turn", "from "+d.Dir)
	other.Signal(syscall.SIGTERM)
	if _, err := os.Stat(d.Keep + "/started"); other.ExitStatus() != 143 || err == nil {
		t.Errorf("from another folder: status %d, and of its start: %v", other.ExitStatus(), err)
	}

	// An agent that has adopted it meanwhile hands it over.
	d.Start("agent")
	d.Await(lease.Lent)
	again := d.Start(desk.Run(saver, longGrace)...)
	again.AwaitPrinted("Adopted")
	again.Signal(syscall.SIGTERM)
	if status := again.ExitStatus(); status != 3 {
		t.Errorf("status %d, want the guest's own", status)
	}
}
