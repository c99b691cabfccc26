//go:build linux

package e2e

import (
	"os"
	"syscall"
	"testing"

	"sublet/internal/model/lease"
	"sublet/test/desk"
	"sublet/test/testenv"
)

// startOnDemand starts an agent as `submit` does, but as a process that the test can follow.
func startOnDemand(d *desk.Desk) *desk.Process {
	cmd := d.Command(desk.Binary, "agent")
	cmd.Env = append([]string{"SUBLET_ON_DEMAND=1"}, cmd.Env...)
	agent := d.Launch(cmd)
	awaitServing(d, agent)
	return agent
}

func awaitServing(d *desk.Desk, agent *desk.Process) {
	d.Helper()
	testenv.Eventually(d, "the agent to serve", func() bool { return d.Status().AgentPID == agent.Process.Pid })
}

func TestTheBackgroundAgentReturnsAfterATypedOneButNotAfterRetire(t *testing.T) {
	t.Parallel()
	d := desk.New(t)
	background := startOnDemand(d)
	typed := d.Start("agent", "--slots", "1")
	typed.AwaitPrinted("Took over")
	d.Await(lease.Lent)
	typed.Signal(syscall.SIGTERM)
	awaitServing(d, background)

	awaitServing(d, d.Start("agent"))
	d.Sublet("retire")
	if status := background.ExitStatus(); status != 0 || d.Status().AgentRunning {
		t.Errorf("status %d, and then %+v", status, d.Status())
	}
}

func TestASuspendedRunIsNamedAndTheAgentThatStandsByOutlastsIt(t *testing.T) {
	t.Parallel()
	d := desk.New(t)
	background := startOnDemand(d)
	run := d.Start("run", "sh", "-c", patient)
	awaitJob(d, 1, "running")
	run.Signal(syscall.SIGTSTP)
	testenv.Eventually(t, "sublet to stop", func() bool { return desk.Frozen(run.Process.Pid) })
	// The second wait outlasts that of the agent, which asks too.
	for range 2 {
		d.Expect(d.Fails("status"), "`sublet run`", "`fg`")
	}
	run.Signal(syscall.SIGCONT)
	letGo(d)
	awaitServing(d, background)
}

func TestOnlyAKilledAgentsSettingsPassToTheNext(t *testing.T) {
	t.Parallel()
	d := desk.New(t)
	typed := d.Start("agent", "--max-pause", "3h", "--presence", "file:keyboard")
	d.Await(lease.Lent)
	typed.Kill()
	if info, err := os.Stat(d.State + "/agent.json"); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("the note is %v: %v", info, err)
	}
	said, err := d.Command(desk.Binary, "submit", "true").CombinedOutput()
	d.Must(err)
	d.Expect(string(said), "settings of the last agent")
	awaitJob(d, 1, "done")
	d.Expect(d.Status().MaxPause.String(), "3 h")

	d.Sublet("retire")
	background := startOnDemand(d)
	if pause := d.Status().MaxPause; pause != 0 {
		t.Errorf("after an orderly end, a pause may last %v", pause)
	}

	typed = d.Start("agent", "--max-pause", "2h")
	awaitServing(d, typed)
	typed.Kill()
	awaitServing(d, background)
	d.Expect(d.Status().MaxPause.String(), "2 h")
}

func TestStatusDoesNotTakeAQueuedJobForARuns(t *testing.T) {
	t.Parallel()
	d := desk.New(t)
	agent := startOnDemand(d)
	d.Sublet("submit", "--", "sh", "-c", patient)
	awaitJob(d, 1, "running")
	agent.Signal(syscall.SIGTERM)
	agent.ExitStatus()
	d.Expect(d.Status().Hint, "The queue's jobs were left frozen")
}

func TestAwayOutlastsAnAgentThatStandsAside(t *testing.T) {
	t.Parallel()
	d := desk.New(t)
	d.Press()
	startOnDemand(d)
	d.Sublet("submit", "--", "true")
	d.Sublet("away")
	d.Sublet("wait")
	if status := d.Start("run", "true").ExitStatus(); status != 0 {
		t.Errorf("status %d", status)
	}
}
