package placement

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"sublet/internal/model/timeline"
)

const (
	// A batch is simulated mostRuns times, or until mostSteps have been spent.
	mostRuns, leastRuns = 1000, 20
	mostSteps           = 5_000_000
	// mostRunSteps bounds the starts of jobs, and the waits for owners, in one run.
	mostRunSteps = 1_000_000
	// mostMachineHours bounds the machines of a batch by the time to its deadline.
	mostMachineHours = 250_000
)

// Batch is how the simulated runs of a batch went.
type Batch struct {
	Jobs int       `json:"jobs"`
	By   time.Time `json:"by"`
	Runs int       `json:"runs"`
	// Done is the mean number of jobs done by the deadline, and Interruptions
	// that of the interruptions until then.
	Done          float64 `json:"done"`
	Interruptions float64 `json:"interruptions"`
	// LateFinish is when nine runs in ten had ended. It is zero if that is long
	// after the deadline.
	LateFinish time.Time `json:"late_finish,omitzero"`
}

// placeBatch simulates the batch against owners drawn from the model.
func (f Fleet) placeBatch(q Question, machines []*candidate) (Answer, error) {
	window := timeline.Span{Start: q.Start, End: q.By}
	pool := f.poolFor(q, machines)
	if len(pool) == 0 {
		return Answer{}, tooFew(1, 0)
	}
	horizon := timeline.Span{Start: q.Start, End: q.By.Add(max(window.Duration(), timeline.Week))}
	owners := newSampler(pool, newCutter(f.Now, horizon), rand.New(rand.NewPCG(q.Seed, 1)))
	queue := newQueue(q, pool, horizon.Duration().Hours())
	var (
		ends  []float64
		batch = Batch{Jobs: q.Jobs, By: q.By}
	)
	for batch.Runs < leastRuns || batch.Runs < mostRuns && owners.steps+queue.steps < mostSteps {
		owners.begin()
		run := queue.run(owners.free)
		if math.IsNaN(run.end) {
			return Answer{}, fmt.Errorf("%w stay free for long enough: the batch would be interrupted about a million times; ask about fewer or shorter jobs", ErrTooFew)
		}
		ends, batch.Runs = append(ends, run.end), batch.Runs+1
		batch.Done, batch.Interruptions = batch.Done+float64(run.done), batch.Interruptions+float64(run.interruptions)
	}
	runs := float64(batch.Runs)
	batch.Done, batch.Interruptions = batch.Done/runs, batch.Interruptions/runs
	slices.Sort(ends)
	batch.LateFinish = hoursAfter(q.Start, ends[len(ends)*9/10])

	a := f.answerFor(pool[:max(1, queue.used)], window)
	inTime, _ := slices.BinarySearch(ends, math.Nextafter(queue.deadline, math.Inf(1)))
	a.Chance, a.Finish, a.Batch = float64(inTime)/runs, hoursAfter(q.Start, ends[len(ends)/2]), &batch
	a.Reason = fmt.Sprintf("all were done in time in %d of %d simulated runs, with on average %.1f done and %.1f interruptions",
		inTime, batch.Runs, batch.Done, batch.Interruptions)
	if a.Unsure {
		a.Reason += "; " + unsureReason
	}
	return a, nil
}

// poolFor returns the usable machines, those that would finish the most jobs an
// hour first. Each has its mean chance of finishing one, over several starts.
func (f Fleet) poolFor(q Question, machines []*candidate) []rated {
	const starts = 7
	window := timeline.Span{Start: q.Start, End: q.By}
	pool := make([]rated, len(machines))
	for i := range starts {
		// The golden ratio keeps the starts from falling at one time of day.
		_, part := math.Modf(float64(i) * math.Phi)
		start := q.Start.Add(time.Duration(part * float64(max(0, window.Duration()-time.Duration(q.Length)))))
		cuts := newCutter(f.Now, timeline.Span{Start: start, End: start.Add(time.Duration(q.Length))})
		for j, c := range machines {
			// A machine that takes twice as long must stay free twice over.
			chance := math.Pow(c.free(cuts.of(c.Room.zone)), float64(c.takes)/float64(q.Length))
			pool[j] = rated{c, pool[j].chance + chance/starts}
		}
	}
	yield := func(r rated) float64 { return r.chance / r.takes.Hours() }
	slices.SortFunc(pool, func(a, b rated) int { return cmp.Or(cmp.Compare(yield(b), yield(a)), byChance(a, b)) })
	most := int(mostMachineHours / max(window.Duration().Hours(), 24))
	return f.firstUsable(pool, min(cmp.Or(q.Count, most), most), window)
}

// hoursAfter returns the zero time for an endless wait.
func hoursAfter(start time.Time, hours float64) time.Time {
	if math.IsInf(hours, 1) {
		return time.Time{}
	}
	return start.Add(time.Duration(hours * float64(time.Hour)).Round(time.Second))
}
