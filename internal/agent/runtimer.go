package agent

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"time"

	"sublet/internal/agent/queue"
	"sublet/internal/agent/store"
	"sublet/internal/host/guest"
	"sublet/internal/model/jobtime"
	"sublet/internal/model/lease"
	"sublet/internal/model/timeline"
)

// runTimer predicts and records the running time of the agent's command. Trouble with
// that is reported, and never stops the guest.
type runTimer struct {
	// ran is the time lent up to counted, by the awake clock, and lent is as of then.
	ran, counted time.Duration
	lent         bool
	// measured is the running time by the command's keeper, if that has given one.
	measured time.Duration
	// command and past are set when opened is closed. command is nil on failure.
	opened  chan struct{}
	command *store.Command
	past    store.Runs
}

// timeRun counts the time lent, and says at the start of each lease when the command
// should be done.
func (a *agent) timeRun() {
	t := &a.timer
	if !a.hasCommand() || a.Scripted {
		return
	}
	if t.opened == nil {
		t.opened = make(chan struct{})
		a.working.Go(a.openRunTimes)
	}
	wasLent := t.lent
	if wasLent {
		t.ran += a.clocks.Awake - t.counted
	}
	t.counted, t.lent = a.clocks.Awake, a.state.Phase() == lease.Lent && a.guest.queue.state.AttachedWorking
	if t.lent && !wasLent {
		ran, zone := t.ran, a.rules.Zone
		a.working.Go(func() {
			<-t.opened
			if text := sayWhenDone(t.past, ran, time.Now(), zone); text != "" {
				a.notices.send(Notice{At: time.Now(), Text: text})
			}
		})
	}
}

// openRunTimes runs off the loop, and says how long the command usually takes.
func (a *agent) openRunTimes() {
	defer close(a.timer.opened)
	// A guest that is started again at each lease takes a time of its own.
	words := slices.Concat([]string{a.Guest.OnReclaim.String()}, a.Guest.Command)
	err := a.timer.open(a.StateDir, words)
	if len(a.timer.past.Here) == 0 {
		a.timer.past.Here = a.queuedRuns()
	}
	text := sayUsualRun(a.timer.past)
	if err != nil {
		text = "Run times cannot be remembered: " + err.Error()
	}
	a.notices.send(Notice{At: time.Now(), Text: text})
}

// queuedRuns returns the times of the latest submitted jobs that ran the agent's command in
// its folder. Only the queue has those of under a second.
func (a *agent) queuedRuns() (runs []time.Duration) {
	const latest = 2000
	jobs, err := queue.Open(a.StateDir)
	if err != nil {
		return nil
	}
	defer jobs.Close()
	done, _ := jobs.Jobs(queue.Filter{States: []queue.State{queue.Done}, Last: latest})
	for _, job := range done {
		same := job.Dir == a.Guest.Dir && slices.Equal(job.Command, a.Guest.Command) && job.Terminate == (a.Guest.OnReclaim == guest.Terminate)
		if same && !job.Attached && job.Ran > 0 {
			runs = append(runs, job.Ran)
		}
	}
	return runs
}

func (t *runTimer) open(stateDir string, words []string) error {
	folder, err := os.Getwd()
	if err != nil {
		return err
	}
	command, err := store.OpenCommand(stateDir, words, folder)
	if err != nil {
		return err
	}
	past, err := command.Begin()
	if err != nil {
		_ = command.Close()
		return err
	}
	t.command, t.past = command, past
	return nil
}

// finishTiming stores the time of a guest that succeeded, if all of it was seen. After
// a failure of the agent the run stays unfinished, because a later one may adopt it.
func (a *agent) finishTiming(succeeded bool) {
	t := &a.timer
	if t.command == nil {
		return
	}
	defer t.command.Close()
	if a.exitErr != nil {
		return
	}
	t.ran = cmp.Or(t.measured, t.ran)
	if !succeeded || t.past.Unfinished {
		t.ran = 0
	}
	if err := t.command.Finish(t.ran); err != nil {
		a.notifyf("This run's time was not remembered: %v", err)
	}
}

// runsToGoBy returns the runs in this folder, or else those in others.
func runsToGoBy(past store.Runs) []time.Duration {
	if len(past.Here) > 0 {
		return past.Here
	}
	return past.Elsewhere
}

// sayUsualRun words how long a command takes.
func sayUsualRun(past store.Runs) string {
	usual := jobtime.PredictRepeat(runsToGoBy(past), 0)
	if usual.Runs == 0 {
		return "This command has not succeeded here before, so how long it will take is uncertain."
	}
	shortest, longest := sayRunTime(usual.Shortest), sayRunTime(usual.Longest)
	evidence := fmt.Sprintf("%d earlier runs took %s to %s", usual.Runs, shortest, longest)
	if usual.Runs == 1 {
		evidence = "going by one earlier run"
	} else if shortest == longest {
		evidence = fmt.Sprintf("as %d earlier runs did", usual.Runs)
	}
	if len(past.Here) == 0 {
		evidence += "; uncertain, because it is new to this folder"
	}
	return fmt.Sprintf("This command should take %s of running time (%s).", sayRunTime(usual.Run), evidence)
}

// sayWhenDone words when a guest that has run for a time, and goes on now, will
// end. It is empty if that cannot be known.
func sayWhenDone(past store.Runs, ran time.Duration, now time.Time, zone *time.Location) string {
	runs := runsToGoBy(past)
	if len(runs) == 0 || past.Unfinished {
		return ""
	}
	expected := jobtime.PredictRepeat(runs, ran)
	if expected.Runs == 0 {
		return fmt.Sprintf("It has run for %s, which is longer than it has taken before.", sayRunTime(ran))
	}
	left := expected.Run - ran
	return fmt.Sprintf("It should be done at %s, in %s, if the lease lasts.", timeline.SayTime(now.Add(left), now, zone), sayRunTime(left))
}

func sayRunTime(d time.Duration) string { return timeline.SayDuration(max(d, time.Second)) }
