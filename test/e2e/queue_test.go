//go:build linux

package e2e

import (
	"encoding/json"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"sublet/internal/model/lease"
	"sublet/test/desk"
	"sublet/test/testenv"
)

type queuedJob struct {
	State    string
	Attempts int
}

func queued(d *desk.Desk) []queuedJob {
	var report struct{ Jobs []queuedJob }
	d.Must(json.Unmarshal([]byte(d.Sublet("queue", "--json")), &report))
	return report.Jobs
}

// awaitJob waits for the job with an id to be in a state.
func awaitJob(d *desk.Desk, id int, state string) (job queuedJob) {
	d.Helper()
	defer func() {
		if d.Failed() {
			d.Log(d.Sublet("queue"))
		}
	}()
	testenv.Eventually(d, "a job to be "+state, func() bool {
		if jobs := queued(d); len(jobs) >= id {
			job = jobs[id-1]
		}
		return job.State == state
	})
	return job
}

// patient says that it has started, and goes on once there is a file "go".
const patient = `echo $$ >> "$DESK/pids"; echo before; until [ -e go ]; do sleep 0.05; done; echo after; echo complaint >&2`

func letGo(d *desk.Desk) { d.Must(os.WriteFile(d.Dir+"/go", nil, 0o644)) }

func TestARunsLastLineTellsSuccessFromFailure(t *testing.T) {
	t.Parallel()
	d := desk.New(t)
	for status, want := range map[string]string{"0": "succeeded", "9": "failed with status 9"} {
		var output, complaints strings.Builder
		run := d.Command(desk.Binary, "run", "sh", "-c", "echo out; echo err >&2; exit "+status)
		run.Stdout, run.Stderr = &output, &complaints
		_ = run.Run()
		lines := strings.Split(strings.TrimSpace(complaints.String()), "\n")
		d.Expect(lines[len(lines)-1], want)
		if d.Expect(complaints.String(), "\nerr\n"); output.String() != "out\n" {
			t.Errorf("the output is %q", &output)
		}
	}
}

func TestARunsJobGoesOnWhenItsTerminalCloses(t *testing.T) {
	t.Parallel()
	d := desk.New(t)
	// Only the flag says where the keyboard is, so the next agent must be given that too.
	d.Env = append(d.Env, "SUBLET_PRESENCE=file:"+d.Dir+"/missing")
	run := d.Command(desk.Binary, "run", "--presence", "file:"+d.Keyboard, "sh", "-c", patient)
	master, err := pty.Start(run)
	d.Must(err)
	for seen, buffer := "", make([]byte, 4096); !strings.Contains(seen, "before\r\n"); {
		n, err := master.Read(buffer)
		d.Must(err)
		seen += string(buffer[:n])
	}
	d.Must(master.Close())
	_ = run.Wait()
	letGo(d)
	if job := awaitJob(d, 1, "done"); job.Attempts != 1 {
		t.Errorf("%+v", job)
	}
	testenv.Eventually(t, "the log to be whole", func() bool { return d.Sublet("logs", "1") == "before\nafter\ncomplaint\n" })
}

func TestARunLeavesAnAgentForJobsThatWereSubmittedMeanwhile(t *testing.T) {
	t.Parallel()
	d := desk.New(t)
	run := d.Start("run", "sh", "-c", patient)
	awaitJob(d, 1, "running")
	d.Sublet("submit", "--after", "1", "--", "sleep", "1")
	letGo(d)
	run.ExitStatus()
	awaitJob(d, 2, "done")
}

func TestCancellingARunsJobEndsTheRun(t *testing.T) {
	t.Parallel()
	d := desk.New(t)
	run := d.Start(desk.Run(obedient)...)
	awaitObedient(d)
	d.Sublet("cancel", "1")
	if status := run.ExitStatus(); status != 143 {
		t.Errorf("status %d, though the job was cancelled", status)
	}
}

func TestAJobThatLostItsProcessesStartsAgainAndSaysSo(t *testing.T) {
	t.Parallel()
	d := desk.New(t)
	agent := d.Start("agent")
	d.Await(lease.Lent)
	d.Sublet("submit", "--", "sh", "-c", `echo $PPID >> "$DESK/pids"; `+patient)
	testenv.Eventually(t, "the job to start", func() bool { return len(d.GuestPIDs()) == 2 })
	// A shutdown signals the job, its keeper and the agent, in any order.
	for _, pid := range d.GuestPIDs()[1:] {
		d.Must(syscall.Kill(pid, syscall.SIGTERM))
	}
	_ = syscall.Kill(d.GuestPIDs()[0], syscall.SIGTERM)
	agent.Signal(syscall.SIGTERM)
	agent.ExitStatus()
	letGo(d)
	d.Start("agent")
	if job := awaitJob(d, 1, "done"); job.Attempts != 2 {
		t.Errorf("%+v", job)
	}
	d.Expect(d.Sublet("logs", "1"), "restarted, because")
}

func TestAJobOverItsMemoryHoldsUpNoOtherAndCanBeLetFinish(t *testing.T) {
	t.Parallel()
	d := desk.New(t)
	d.Start("agent", "--slots", "1")
	d.Await(lease.Lent)
	d.Sublet("submit", "--memory", "8M", "--", "sh", "-c", `big=$(head -c 20000000 /dev/zero | tr '\0' x); `+patient)
	awaitJob(d, 1, "frozen")
	testenv.Eventually(t, "status to name the job", func() bool { return strings.Contains(d.Status().QueueNote, "Job 1 is frozen") })
	d.Sublet("submit", "--", "true")
	awaitJob(d, 2, "done")
	letGo(d)
	d.Sublet("limit", "1", "--memory", "all")
	if job := awaitJob(d, 1, "done"); job.Attempts != 1 {
		t.Errorf("%+v", job)
	}
}

func TestAJobThatCannotBeFrozenWaitsForALongEnoughAbsence(t *testing.T) {
	t.Parallel()
	d := desk.New(t)
	d.Start("agent", "--slots", "1")
	d.Await(lease.Lent)
	d.Sublet("back", "--in", "20m")
	// The commands differ, or the second would tell how long the first takes.
	d.Sublet("submit", "--on-reclaim", "terminate", "--time", "1h", "--", "sleep", "0")
	d.Sublet("submit", "--time", "1h", "--", "true")
	awaitJob(d, 2, "done")
	d.Expect(d.Sublet("queue"), "waits for an absence of 1 h")
	d.Sublet("back", "--in", "3h")
	awaitJob(d, 1, "done")
}

func TestRetireEndsAndCancelsTheQueuesJobs(t *testing.T) {
	t.Parallel()
	d := desk.New(t)
	d.Start("agent", "--slots", "1")
	d.Await(lease.Lent)
	d.Sublet("submit", "--", "sh", "-c", patient)
	d.Sublet("submit", "--", "true")
	awaitObedient(d)
	d.Expect(d.Sublet("retire"), "Cancelled the queue's unfinished jobs (2)")
	if jobs := queued(d); len(d.GuestPIDs()) > 0 || jobs[0].State != "cancelled" || jobs[1].State != "cancelled" {
		t.Errorf("%+v, with the processes %v", jobs, d.GuestPIDs())
	}
}

func TestARunGoesByAShortJobOfTheSameCommand(t *testing.T) {
	t.Parallel()
	d := desk.New(t)
	d.Start("agent")
	d.Await(lease.Lent)
	d.Sublet("submit", "--", "sleep", "0.1")
	awaitJob(d, 1, "done")
	d.Start("run", "--", "sleep", "0.1").AwaitPrinted("going by one earlier run")
}
