package cli

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"sublet/internal/agent"
	"sublet/internal/agent/store"
	"sublet/internal/model/jobtime"
	"sublet/internal/model/lease"
	"sublet/internal/model/timeline"
)

// runTimed is agent.Run for a guest whose running time is foretold and
// remembered. Trouble with that is reported, and never stops the guest.
func runTimed(options agent.Options) (status int, err error) {
	var watch stopwatch
	diary, tell := newRunDiary(options), options.Notify
	options.Notify = func(notice agent.Notice) {
		// The first notice shows that the agent holds the state folder.
		diary.start.Do(func() { go diary.keep() })
		ran, resumed := watch.follow(notice)
		if tell(notice); resumed {
			diary.noteLease(ran)
		}
	}
	// A guest that is told to end may save its work and exit with 0.
	interrupted := make(chan os.Signal, 1)
	signal.Notify(interrupted, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(interrupted, syscall.SIGHUP)
	}
	defer signal.Stop(interrupted)

	status, err = agent.Run(options)
	diary.finish(watch.stop(), err == nil, status == 0 && len(interrupted) == 0)
	return status, err
}

// stopwatch adds up the leases of one guest, from the agent's notices. It is
// safe for concurrent use, because the agent does not wait long for the last.
type stopwatch struct {
	mu sync.Mutex
	// ran is the time in the leases that are over, and since the start of the
	// one under way, or zero.
	ran   time.Duration
	since time.Time
}

// follow returns the time in earlier leases, and whether a notice begins one.
func (w *stopwatch) follow(notice agent.Notice) (ran time.Duration, resumed bool) {
	// On the monotonic clock, sleep and a clock that is set do not count.
	now := time.Now()
	at := now.Add(notice.At.Sub(now))

	w.mu.Lock()
	defer w.mu.Unlock()
	switch running := !w.since.IsZero(); {
	case notice.Phase == lease.Lent && !running:
		w.since, resumed = at, true
	case notice.Phase != lease.Lent && notice.Phase != "" && running:
		w.ran, w.since = w.ran+at.Sub(w.since), time.Time{}
	}
	return w.ran, resumed
}

func (w *stopwatch) stop() time.Duration {
	ran, _ := w.follow(agent.Notice{At: time.Now(), Phase: lease.Ready})
	return ran
}

// runDiary speaks of a guest's earlier runs, and stores this one. It has a
// goroutine of its own, so that a slow disk holds up no notice.
type runDiary struct {
	options agent.Options
	start   sync.Once
	// leases carries the time run so far, at the start of each.
	leases chan time.Duration
	// command and past are set when opened is closed. command is nil on failure.
	command                *store.Command
	past                   store.Runs
	opened, ending, silent chan struct{}
}

func newRunDiary(options agent.Options) *runDiary {
	return &runDiary{
		options: options, leases: make(chan time.Duration, 1),
		opened: make(chan struct{}), ending: make(chan struct{}), silent: make(chan struct{}),
	}
}

func (d *runDiary) say(text string) {
	if text != "" {
		d.options.Notify(agent.Notice{At: time.Now(), Text: text})
	}
}

func (d *runDiary) noteLease(ran time.Duration) {
	select {
	case d.leases <- ran:
	default:
	}
}

func (d *runDiary) keep() {
	defer close(d.silent)
	err := d.open()
	if close(d.opened); err != nil {
		d.say("Run times cannot be remembered: " + err.Error())
		return
	}
	d.say(sayUsualRun(d.past))
	for {
		select {
		case ran := <-d.leases:
			d.say(sayWhenDone(d.past, ran, time.Now(), d.options.Policy.Zone))
		case <-d.ending:
			return
		}
	}
}

func (d *runDiary) open() error {
	folder, err := os.Getwd()
	if err != nil {
		return err
	}
	// A guest that is started again at each lease takes a time of its own.
	words := slices.Concat([]string{d.options.Guest.OnReclaim.String()}, d.options.Guest.Command)
	command, err := store.OpenCommand(d.options.StateDir, words, folder)
	if err != nil {
		return err
	}
	if d.past, err = command.Begin(); err != nil {
		_ = command.Close()
		return err
	}
	d.command = command
	return nil
}

// finish stores the time of a guest that succeeded, if all of it was seen. One
// that has not ended stays unfinished, because a later run may adopt it.
func (d *runDiary) finish(ran time.Duration, ended, succeeded bool) {
	d.start.Do(func() { close(d.opened); close(d.silent) })
	close(d.ending)
	<-d.opened
	if d.command != nil {
		defer d.command.Close()
	}
	if !succeeded || d.past.Unfinished {
		ran = 0
	}
	if d.command != nil && ended {
		if err := d.command.Finish(ran); err != nil {
			d.say("This run's time was not remembered: " + err.Error())
		}
	}
	// A terminal that has stopped must not keep sublet from exiting.
	select {
	case <-d.silent:
	case <-time.After(time.Second):
	}
}

// runsToGoBy are those in this folder, or else those in others.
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
