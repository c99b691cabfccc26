//go:build linux

package e2e

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"sublet/internal/agent/control"
	"sublet/internal/model/lease"
	"sublet/internal/model/timeline"
	"sublet/test/desk"
	"sublet/test/testenv"
)

func TestAKilledAgentLeavesTheGuestFrozenAndTheHistoryWhole(t *testing.T) {
	t.Parallel()
	for phase, reach := range map[lease.Phase]func(*desk.Desk){
		lease.Lent:    func(*desk.Desk) {},
		lease.Present: (*desk.Desk).Press,
		lease.Away:    func(d *desk.Desk) { d.InputAt(time.Now().Add(-2 * time.Minute)) },
		lease.Ready:   func(d *desk.Desk) { d.Sublet("back") },
		lease.Paused:  func(d *desk.Desk) { d.Sublet("pause") },
		lease.Unknown: func(d *desk.Desk) { d.Must(os.Remove(d.Keyboard)) },
		// Restoring is over in a moment, so the kill follows the request at once.
		lease.Restoring: func(d *desk.Desk) {
			status, err := control.Ask(d.State, control.Request{Verb: control.Back, Time: time.Now()})
			d.Must(err)
			if status.State != lease.Restoring {
				d.Fatalf("%+v", status)
			}
		},
	} {
		t.Run(string(phase), func(t *testing.T) {
			t.Parallel()
			d := desk.New(t)
			d.ImportTrace(testenv.Daily(time.Now().Truncate(time.Hour).AddDate(0, 0, -10), 5, time.Hour))
			run := d.Start(desk.Run(desk.Stubborn)...)
			d.AwaitRunning()
			before, _ := d.History()
			reach(d)
			if phase != lease.Restoring {
				d.Await(phase)
				before, _ = d.History()
			}
			run.Kill()
			d.AwaitFrozen()
			if after, _ := d.History(); len(before) < 5 || len(before.Minus(after)) > 0 {
				t.Errorf("history was %v, and is %v", before, after)
			}

			d.Sublet("resume")
			d.Must(os.WriteFile(d.Keyboard, nil, 0o644))
			d.Leave()
			again := d.Start(desk.Run(desk.Stubborn)...)
			d.AwaitRunning()
			again.AwaitPrinted("Adopted")
		})
	}
}

func TestARestartUndoesTheLeaseAndRecordsAGap(t *testing.T) {
	t.Parallel()
	d := desk.New(t)
	path, resident := cachedFile(d, 8<<20)
	run := d.Start(desk.Run(desk.Stubborn)...)
	d.AwaitRunning()
	evict(d, path)
	testenv.Eventually(t, "a second of history", func() bool { return d.Status().Lent > 1.5e9 })
	d.History()
	run.Kill()
	down := time.Now()
	time.Sleep(2 * time.Second)

	d.Press()
	d.Start("agent")
	testenv.Eventually(t, "the file to be back", func() bool { return resident() >= restored })
	// An agent that a busy machine holds up leaves a gap too, of 5 s or more.
	_, gaps := d.History()
	gaps = slices.DeleteFunc(gaps, func(gap timeline.Span) bool {
		return !gap.Contains(down.Add(time.Second)) && gap.Duration() >= 5*time.Second
	})
	if len(gaps) != 1 || !gaps[0].Contains(down.Add(time.Second)) {
		t.Errorf("the agent was down from %v, and the gaps are %v", down, gaps)
	}
}

func TestAStoppedAgentsGuestIsFrozenUntilItGoesOn(t *testing.T) {
	t.Parallel()
	d := desk.New(t)
	run := d.Start(desk.Run(desk.Stubborn)...)
	d.AwaitRunning()
	run.Signal(syscall.SIGSTOP)
	d.AwaitFrozen()
	run.Signal(syscall.SIGCONT)
	d.AwaitRunning()
}

// onSmallDisk runs a script in a mount namespace of its own, in which the state
// folder is a file system of 1 MiB. The function fill uses it up.
func onSmallDisk(d *desk.Desk, script string) *desk.Process {
	testenv.Need(d, "unshare")
	if err := d.Command("unshare", "--map-root-user", "--mount", "true").Run(); err != nil {
		testenv.Missing(d, "this user may not make a mount namespace: %v", err)
	}
	d.Must(os.Mkdir(d.State, 0o700))
	return d.Launch(d.Command("unshare", append([]string{"--map-root-user", "--mount", "sh", "-c", `
		mount -t tmpfs -o size=1m small state || exit
		fill() { cat /dev/zero > state/filler 2> /dev/null; }
		` + script, desk.Binary}, desk.Stubborn...)...))
}

func TestAFullDiskIsAClearErrorAndChangesNothing(t *testing.T) {
	t.Parallel()
	d := desk.New(t)
	d.Must(os.WriteFile(d.Dir+"/a.csv", []byte("machine,start,end\na,2025-01-01T09:00:00Z,2025-01-01T10:00:00Z\n"), 0o644))
	d.WriteTrace("b.csv", testenv.Daily(time.Date(2015, 1, 1, 9, 0, 0, 0, time.UTC), 3000, time.Hour))
	script := onSmallDisk(d, `
		"$0" history import a.csv
		for room in 0 48K; do
			fill; truncate -s -$room state/filler
			"$0" history import b.csv; echo "import: $?"
		done
		fill
		"$0" run true; echo "run: $?"
		"$0" history export | wc -l`)
	script.ExitStatus()
	printed := script.Printed()
	d.Expect(printed, "run: 1\n2\n")
	if strings.Count(printed, "import: 1") != 2 || strings.Count(printed, "full") != 3 {
		t.Errorf("want three errors that say why:\n%s", printed)
	}
}

func TestADiskThatFillsEndsTheLeaseUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	d := desk.New(t)
	run := onSmallDisk(d, `
		(until test -e fill; do sleep 0.1; done; fill; until test -e free; do sleep 0.1; done; rm state/filler) &
		exec "$0" run -- "$@"`)
	defer func() { d.Must(os.WriteFile(d.Dir+"/fill", nil, 0o644), os.WriteFile(d.Dir+"/free", nil, 0o644)) }()
	d.AwaitRunning()
	d.Must(os.WriteFile(d.Dir+"/fill", nil, 0o644))
	d.AwaitFrozen()
	run.AwaitPrinted("the disk is full")
	d.Must(os.WriteFile(d.Dir+"/free", nil, 0o644))
	d.AwaitRunning()
}
