package placement

import (
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"sublet/internal/model/forecast/week"
	"sublet/internal/model/regress"
	"sublet/internal/model/timeline"
	"sublet/internal/study/calibration"
	"sublet/test/testenv/sites"
)

var traceFolder = flag.String("traces", "", "a folder of NAME.csv.gz and NAME.gaps.csv")

// replay runs a batch against the owners that a trace really had.
func replay(f Fleet, q Question, trace timeline.Trace) outcome {
	pool := f.poolFor(q, f.timed(q))
	return newQueue(q, pool, q.By.Sub(q.Start).Hours()).run(func(machine int, after float64) (from, until float64) {
		i, _ := slices.BinarySearchFunc(trace, pool[machine].Name, func(m timeline.Machine, name string) int { return strings.Compare(m.Name, name) })
		from = after
		for _, p := range trace[i].Presences.Touching(timeline.Span{Start: hoursAfter(q.Start, after), End: q.By}) {
			if start := p.Start.Sub(q.Start).Hours(); start > from {
				return from, start
			}
			from = p.End.Sub(q.Start).Hours()
		}
		return from, math.Inf(1)
	})
}

// TestBatchesOnTraces asks about three two-hour jobs for every two machines, with
// deadlines from 4 to 16 hours ahead, and then runs them through the trace.
func TestBatchesOnTraces(t *testing.T) {
	const requests = 150
	for _, s := range sites.Read(t, *traceFolder) {
		var (
			chances       calibration.Tenths
			expected, met float64
		)
		draw, w, extent := rand.New(rand.NewPCG(1, 3)), NewWalk(s.Trace, s.Zone, DefaultWeights()), s.Trace.Extent()
		step := (extent.Duration() - week.WarmUp - timeline.Week) / requests
		for i := range requests {
			f := w.Fleet(extent.Start.Add(week.WarmUp + step*time.Duration(i) + time.Duration(draw.Int64N(int64(step)))).Truncate(time.Second))
			f.Machines = slices.DeleteFunc(f.Machines, func(m Machine) bool { return !m.Known() })
			if len(f.Machines) == 0 {
				continue
			}
			q := Question{Jobs: len(f.Machines) * 3 / 2, Length: twoHours, Start: f.Now, By: hoursAfter(f.Now, 4*math.Pow(4, draw.Float64()))}
			a, truth := answer(t, f, q), replay(f, q, s.Trace)
			chances.Note(a.Chance, regress.Indicator(truth.done == q.Jobs))
			expected, met = expected+a.Batch.Interruptions, met+float64(truth.interruptions)
		}
		total := chances.Total()
		t.Logf("%s: given %.2f, in time %.2f, Brier %.3f; interruptions expected %.0f, met %.0f\n%v",
			s.Name, total.Forecast(), total.Observed(), total.Brier(), expected, met, chances.Curve())
		if total.Brier() > total.Observed()*(1-total.Observed()) {
			t.Errorf("%s: worse than always giving the mean", s.Name)
		}
	}
}
