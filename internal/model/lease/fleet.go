package lease

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"sublet/internal/model/policy"
	"sublet/internal/model/timeline"
)

// Trial is a trace, and the terms on which policies are tried on it.
type Trial struct {
	Trace        timeline.Trace
	Lead         time.Duration
	MaxDisturbed int
	// Progress, if set, is told how far each replay has come. Calls may come
	// from any goroutine.
	Progress func(done, total int)
}

// Result is what a policy did with a trace.
type Result struct {
	Settings policy.Settings
	// Leases are by machine.
	Leases map[string]timeline.Spans
	Score  Score
}

// Run replays every machine of the trace, on all cores.
func (t Trial) Run(settings policy.Settings) Result {
	return t.run(settings, settings.NewFleet(t.Trace))
}

func (t Trial) run(settings policy.Settings, fleet policy.Fleet) Result {
	start := func(i int) *Replay {
		return NewReplay(Rules{fleet.Policy(i), settings.Threshold(), t.Lead, t.MaxDisturbed, settings.Zone}, t.Trace[i])
	}
	leases := make([]timeline.Spans, len(t.Trace))
	if fleet.Begin == nil {
		t.apart(start, leases)
	} else {
		t.together(start, fleet.Begin, settings.Zone, leases)
	}
	result := Result{Settings: settings, Leases: map[string]timeline.Spans{}}
	scored := settings.Scored(t.Trace)
	for i, machine := range t.Trace {
		result.Leases[machine.Name] = leases[i]
		result.Score.add(machine, leases[i], func(start time.Time) bool { return scored(i, start) })
	}
	return result
}

// apart replays one machine at a time on each core, up to its last presence.
func (t Trial) apart(start func(int) *Replay, leases []timeline.Spans) {
	var done atomic.Int64
	inParallel(len(t.Trace), func(i int) {
		replay := start(i)
		replay.Advance(timeline.Extent(t.Trace[i].Presences).End)
		leases[i] = replay.Leases()
		t.report(int(done.Add(1)), len(t.Trace))
	})
}

// together replays all machines a day at a time, each to the end of the trace:
// that one of them will never be used again is not for the others to know.
func (t Trial) together(start func(int) *Replay, begin func(timeline.Span), zone *time.Location, leases []timeline.Spans) {
	replays := make([]*Replay, len(t.Trace))
	for i := range replays {
		replays[i] = start(i)
	}
	days := timeline.Days(t.Trace.Extent(), zone)
	for n, day := range days {
		begin(day)
		inParallel(len(replays), func(i int) { replays[i].Advance(day.End) })
		t.report(n+1, len(days))
	}
	for i, replay := range replays {
		leases[i] = replay.Leases()
	}
}

func (t Trial) report(done, total int) {
	if t.Progress != nil {
		t.Progress(done, total)
	}
}

// inParallel calls work for each number below n, and returns when all are done.
func inParallel(n int, work func(int)) {
	var (
		next    atomic.Int64
		workers sync.WaitGroup
	)
	for range min(n, runtime.GOMAXPROCS(0)) {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				work(i)
			}
		})
	}
	workers.Wait()
}
