//go:build linux

package e2e

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"sublet/internal/agent/control"
	"sublet/internal/cli/demo"
	"sublet/internal/host/workingset"
	"sublet/internal/model/lease"
	"sublet/test/desk"
	"sublet/test/testenv"
)

// restored is the share of an evicted file that shows it was brought back. Some
// machines trim their cache within seconds; internal/host/workingset tests the exact share.
const restored = 0.5

// cachedFile makes a file under the desk's kept folder, and returns a function
// that gives the share of it that is in memory.
func cachedFile(d *desk.Desk, size int) (path string, resident func() float64) {
	path = d.Keep + "/thesis"
	d.Must(os.WriteFile(path, make([]byte, size), 0o644))
	return path, func() float64 {
		cached, total, err := workingset.Resident(path)
		d.Must(err)
		return float64(cached) / float64(total)
	}
}

// evict takes a file out of memory. A page can be held for a moment after its
// I/O has ended.
func evict(d *desk.Desk, path string) {
	testenv.Eventually(d, "the file to leave memory", func() bool {
		d.Must(workingset.Evict(path))
		cached, _, err := workingset.Resident(path)
		return err == nil && cached == 0
	})
}

// The return is fixed before the agent starts, so a busy machine can miss it. The
// story is then told again with more time for each part.
func TestTheMachineIsHandedBackBeforeTheUsualReturn(t *testing.T) {
	t.Parallel()
	for _, lead := range []time.Duration{5 * time.Second, 15 * time.Second, 45 * time.Second} {
		err := handBack(desk.New(t), 5*lead, lead)
		if err == nil {
			return
		}
		t.Logf("with a lead of %v: %v", lead, err)
	}
	t.Fail()
}

// handBack lends until a return that is due after the given time. It returns the
// failures that slowness could explain, and fails the test on the rest.
func handBack(d *desk.Desk, due, lead time.Duration) error {
	back := time.Now().UTC().Add(due).Truncate(time.Second)
	reclaim := back.Add(-lead)
	d.ImportTrace(testenv.Daily(back.AddDate(0, 0, -28), 28, 8*time.Hour))
	path, resident := cachedFile(d, 32<<20)
	defer d.Start(desk.Run(desk.Stubborn, "--policy", "watermark", "--granularity", "1s", "--lead", lead.String(), "--keep", d.Keep)...).Kill()

	var status control.Status
	reaches := func(phase lease.Phase, by time.Time) bool {
		for ; time.Now().Before(by); time.Sleep(5 * time.Millisecond) {
			status, _ = control.Ask(d.State, control.Request{Verb: control.Query})
			if running := phase == lease.Lent; status.State == phase && status.GuestRunning == running && d.GuestIs(!running) {
				return time.Now().Before(by)
			}
		}
		return false
	}
	if !reaches(lease.Lent, reclaim) {
		return fmt.Errorf("the guest did not start in time: %+v", status)
	}
	if !status.ExpectedReturn.Equal(back) {
		d.Fatalf("%+v, with the return due at %v", status, back)
	}
	d.Must(workingset.Evict(path))
	if resident() > 0 || time.Now().After(reclaim) {
		return errors.New("the file did not leave memory in time")
	}
	switch {
	case !reaches(lease.Ready, back):
		return fmt.Errorf("not ready at the return: %+v", status)
	case time.Now().Before(reclaim):
		return fmt.Errorf("ready before the lead began: %+v", status)
	case resident() < restored:
		return fmt.Errorf("ready, with %v of the file in memory", resident())
	}
	return nil
}

func TestAnUnexpectedReturnFreezesTheGuestAndRestores(t *testing.T) {
	t.Parallel()
	d := desk.New(t)
	path, resident := cachedFile(d, 8<<20)
	run := d.Start(desk.Run(desk.Stubborn)...)
	d.AwaitRunning()
	evict(d, path)
	d.Press()
	d.AwaitFrozen()
	testenv.Eventually(t, "the home folder's file to be back", func() bool { return resident() >= restored })
	if status := d.Await(lease.Present); status.Returns != 1 || status.Predicted != 0 || status.Lent <= 0 {
		t.Errorf("%+v", status)
	}
	run.AwaitPrinted("lent ", "present ", "you are here", "sublet away")

	d.Leave()
	d.AwaitRunning()
}

// onX gives the desk a real X session, and returns a function that types in it.
func onX(d *desk.Desk) (press func()) {
	testenv.Need(d, "Xvfb", "xdotool")
	reader, writer, err := os.Pipe()
	d.Must(err)
	defer reader.Close()
	server := d.Command("Xvfb", "-displayfd", "3", "-nolisten", "tcp", "-noreset")
	server.ExtraFiles = []*os.File{writer}
	x := d.Launch(server)
	d.Cleanup(func() { x.Signal(syscall.SIGTERM); x.ExitStatus() })
	d.Must(writer.Close())
	display, err := bufio.NewReader(reader).ReadString('\n')
	d.Must(err)
	d.Env = append(d.Env, "SUBLET_PRESENCE=auto", "DISPLAY=:"+strings.TrimSpace(display))
	return func() { d.Must(d.Command("xdotool", "key", "a").Run()) }
}

func TestAKeyInAnXSessionFreezesTheGuest(t *testing.T) {
	t.Parallel()
	d := desk.New(t)
	press := onX(d)
	d.Start(desk.Run(desk.Stubborn, "--timeout", "3s")...)
	d.AwaitRunning()
	// The guest thaws again 3 s after a key, which a slow look could miss.
	testenv.Eventually(t, "a key to freeze the guest", func() bool {
		press()
		return d.GuestIs(true)
	})
}

func TestABlindAgentLendsNothing(t *testing.T) {
	t.Parallel()
	d := desk.New(t)
	left := time.Now().Add(-time.Hour)
	d.InputAt(left)
	d.Start(desk.Run(desk.Stubborn)...)
	d.AwaitRunning()
	d.Must(os.Remove(d.Keyboard))
	d.AwaitFrozen()
	d.Expect(d.Await(lease.Unknown).Reason, "cannot tell whether you are here", d.Keyboard)

	see := func() {
		d.Must(os.WriteFile(d.Dir+"/new", nil, 0o644), os.Chtimes(d.Dir+"/new", left, left), os.Rename(d.Dir+"/new", d.Keyboard))
	}
	// The fourth failure in a row is no longer forgiven.
	for range 3 {
		see()
		d.AwaitRunning()
		d.Must(os.Remove(d.Keyboard))
		d.Await(lease.Unknown)
	}
	see()
	d.Expect(d.Await(lease.Ready).Reason, "the sensors keep failing")
}

func TestRunPassesStreamsAndStatusThroughAndRestores(t *testing.T) {
	t.Parallel()
	d := desk.New(t)
	path, resident := cachedFile(d, 8<<20)
	run := d.Command(desk.Binary, "run", "sh", "-c", `cat; sync "$0"; dd if="$0" iflag=nocache count=0 status=none; exit 7`, path)
	run.Stdin = strings.NewReader("through and through")
	output, _ := run.Output()
	if string(output) != "through and through" || run.ProcessState.ExitCode() != 7 || resident() < restored {
		t.Errorf("printed %q and exited with %d, leaving %v of the file in memory", output, run.ProcessState.ExitCode(), resident())
	}
	if status := d.Start("run", "no-such-program").ExitStatus(); status != 127 {
		t.Errorf("a missing program gave status %d", status)
	}
}

func TestCtrlCReachesAFrozenGuest(t *testing.T) {
	t.Parallel()
	d := desk.New(t)
	run := d.Start(desk.Run(desk.Stubborn, longGrace)...)
	d.AwaitRunning()
	d.Press()
	d.AwaitFrozen()
	run.Signal(syscall.SIGINT)
	testenv.Eventually(t, "only the child that ignores signals to be left", func() bool { return len(d.GuestPIDs()) == 1 })
	// Signals that follow the first closely count as the same keypress.
	testenv.Eventually(t, "a second keypress to kill it", func() bool {
		_ = run.Process.Signal(syscall.SIGINT)
		return len(d.GuestPIDs()) == 0
	})
	if status := run.ExitStatus(); status != 130 || len(d.GuestPIDs()) > 0 {
		t.Errorf("status %d, with %v left", status, d.GuestPIDs())
	}
}

func TestTerminateRestartsTheGuestAtTheNextLease(t *testing.T) {
	t.Parallel()
	d := desk.New(t)
	run := d.Start("run", "--on-reclaim", "terminate", longGrace, "--", "sh", "-c",
		`test -e checkpoint && exit 5; trap 'touch checkpoint; exit' TERM; echo working; while :; do sleep 0.05; done`)
	run.AwaitPrinted("working")
	d.Press()
	d.Await(lease.Present)
	d.Leave()
	if status := run.ExitStatus(); status != 5 {
		t.Errorf("status %d, want the second start's", status)
	}
}

func TestTheOwnersCommands(t *testing.T) {
	t.Parallel()
	d := desk.New(t)
	d.Press()
	run := d.Start(desk.Run(desk.Stubborn)...)
	d.Await(lease.Present)

	// Only a key within 3 s of the command is forgiven.
	testenv.Eventually(t, "a key to follow `away` closely", func() bool {
		said := time.Now()
		d.Sublet("away")
		d.Press()
		return time.Since(said) < 2500*time.Millisecond
	})
	d.AwaitRunning()

	d.Expect(d.Sublet("pause", "2h"), "Paused until ")
	d.AwaitFrozen()
	run.Kill()
	d.Start(desk.Run(desk.Stubborn)...)
	if status := d.Await(lease.Paused); time.Until(status.PausedUntil).Round(time.Hour) != 2*time.Hour {
		t.Errorf("after a restart: %+v", status)
	}

	d.Sublet("resume")
	d.Leave()
	d.AwaitRunning()
	d.Sublet("back", "--in", "10m")
	d.Await(lease.Lent)
	d.Sublet("back", "--in", "30s")
	d.AwaitFrozen()
	d.Expect(d.Await(lease.Ready).Reason, "you said that you would be back")
}

func TestASecondRunWaitsItsTurnAndAnAgentStandsAside(t *testing.T) {
	t.Parallel()
	d := desk.New(t)
	agent := d.Start("agent")
	if status := d.Await(lease.Lent); status.GuestRunning || status.Lent > 0 {
		t.Errorf("with no guest: %+v", status)
	}
	first := d.Start(desk.Run(desk.Stubborn, "--grace", "100ms")...)
	d.AwaitRunning()

	second := d.Start("run", "sh", "-c", "echo second; exit 6")
	second.AwaitPrinted("waits its turn")
	if jobs := queued(d); len(jobs) != 2 || jobs[1].State != "waiting" || !d.GuestIs(false) {
		t.Errorf("the queue has %+v", jobs)
	}

	first.Signal(syscall.SIGTERM)
	first.ExitStatus()
	if status := second.ExitStatus(); status != 6 {
		t.Errorf("the second run exited with %d", status)
	}
	d.Expect(second.Printed(), "second\n")
	if status := d.Await(lease.Lent); status.AgentPID != agent.Process.Pid || status.Offered <= 0 || status.Lent <= 0 {
		t.Errorf("afterwards: %+v", status)
	}
	agent.Signal(syscall.SIGTERM)
	if status := agent.ExitStatus(); status != 0 {
		t.Errorf("the agent exited with %d", status)
	}
}

func TestARunningAgentLearnsFromAnImport(t *testing.T) {
	t.Parallel()
	d := desk.New(t)
	d.Start("agent", "--policy", "watermark")
	d.Await(lease.Lent)
	d.ImportTrace(testenv.Daily(time.Now().UTC().Add(-time.Hour).AddDate(0, 0, -28), 28, 8*time.Hour))
	d.Expect(d.Await(lease.Ready).Reason, "4 of the last 4")
}

func TestTheDemoRestoresWhatItsGuestEvicted(t *testing.T) {
	d := desk.New(t)
	var result demo.Result
	// A machine that trims its cache can drop the files before the snapshot.
	for try := 0; try < 3 && result.Restored < restored; try++ {
		d.Must(json.Unmarshal([]byte(d.Sublet("demo", "--json", "--dir", d.Keep)), &result))
	}
	if left, _ := os.ReadDir(d.Keep); result.WhileLent > 0.5 || result.Restored < restored || len(left) > 0 {
		t.Errorf("%+v, leaving %v", result, left)
	}
}
