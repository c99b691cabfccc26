//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"sublet/internal/agent/store"
	"sublet/internal/model/lease"
	"sublet/test/desk"
	"sublet/test/testenv"
)

// obedient runs until the file "status" says what to exit with. When it is told
// to end, it exits with 0.
var obedient = []string{"sh", "-c", `trap 'exit 0' TERM; echo $$ >> "$DESK/pids"
	until [ -s "$DESK/status" ]; do sleep 0.05; done; read s < "$DESK/status"; rm "$DESK/status"; exit $s`}

// obedientsTimes opens what is remembered of obedient at a desk.
func obedientsTimes(d *desk.Desk, use func(*store.Command)) {
	folder, err := filepath.EvalSymlinks(d.Dir)
	d.Must(err)
	command, err := store.OpenCommand(d.State, slices.Concat([]string{"freeze"}, obedient), folder)
	d.Must(err)
	use(command)
	d.Must(command.Close())
}

func remembered(d *desk.Desk) (runs store.Runs) {
	obedientsTimes(d, func(command *store.Command) {
		var err error
		runs, err = command.Begin()
		d.Must(err, command.Finish(0))
	})
	return runs
}

func dismiss(d *desk.Desk, run *desk.Process, status string) {
	d.Must(os.WriteFile(d.Dir+"/status", []byte(status+"\n"), 0o644))
	run.ExitStatus()
}

func awaitObedient(d *desk.Desk) {
	testenv.Eventually(d.TB, "the guest to start", func() bool { return len(d.GuestPIDs()) == 1 })
}

func TestARunIsRememberedWithoutItsFrozenTimeOrItsText(t *testing.T) {
	t.Parallel()
	d := desk.New(t)
	began := time.Now()
	run := d.Start(desk.Run(obedient)...)
	awaitObedient(d)
	run.AwaitPrinted("how long it will take is uncertain")
	const rest = 300 * time.Millisecond
	time.Sleep(rest)
	d.Await(lease.Lent)
	d.Press()
	d.Await(lease.Present)
	frozen := time.Now()
	time.Sleep(5 * rest)
	frozenFor := time.Since(frozen)
	d.Leave()
	dismiss(d, run, "0")

	most := time.Since(began) - frozenFor
	if runs := remembered(d).Here; len(runs) != 1 || runs[0] < rest || runs[0] > most {
		t.Errorf("remembered %v, want one run of %v to %v", runs, rest, most)
	}
	stored, err := os.ReadFile(d.State + "/commands.db")
	d.Must(err)
	if strings.Contains(string(stored), "DESK") || strings.Contains(string(stored), d.Dir) {
		t.Error("the database holds the command or its folder")
	}
}

func TestOnlyAWholeRunThatSucceededChangesTheEstimate(t *testing.T) {
	t.Parallel()
	d := desk.New(t)
	obedientsTimes(d, func(command *store.Command) { d.Must(command.Finish(time.Hour)) })
	start := func() *desk.Process {
		run := d.Start(desk.Run(obedient, longGrace)...)
		awaitObedient(d)
		run.AwaitPrinted("should take 1 h of running time")
		return run
	}

	failing := start()
	failing.AwaitPrinted("in 1 h, if the lease lasts")
	dismiss(d, failing, "1")

	start().Kill()
	adopted := start()
	adopted.AwaitPrinted("Adopted")
	dismiss(d, adopted, "0")

	interrupted := start()
	interrupted.Signal(syscall.SIGTERM)
	if status := interrupted.ExitStatus(); status != 0 {
		t.Errorf("the interrupted guest's status is %d", status)
	}
	if runs := remembered(d); !slices.Equal(runs.Here, []time.Duration{time.Hour}) || runs.Unfinished {
		t.Errorf("remembered %+v", runs)
	}
}

func TestDamagedRunTimesDoNotStopTheGuest(t *testing.T) {
	t.Parallel()
	d := desk.New(t)
	d.Must(os.Mkdir(d.State, 0o700), os.WriteFile(d.State+"/commands.db", []byte(strings.Repeat("junk", 500)), 0o600))
	run := d.Start(desk.Run(obedient)...)
	run.AwaitPrinted("commands.db: the database is damaged")
	dismiss(d, run, "7")
	if run.ExitStatus() != 7 {
		t.Errorf("status %d, want the guest's own", run.ExitStatus())
	}
}
