package eta

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"sublet/internal/model/policy"
	"sublet/internal/model/queue"
	"sublet/internal/model/timeline"
	studied "sublet/internal/study/replay"
	"sublet/test/testenv"
	"sublet/test/testenv/sites"
)

var (
	traceFolder = flag.String("traces", "", "a folder of NAME.csv.gz and NAME.gaps.csv")
	questions   = flag.Int("questions", 300, "how many moments to forecast from, in each trace")
)

// sizes are the lent times that the generated queues need.
var sizes = []time.Duration{2 * time.Hour, 8 * time.Hour, 24 * time.Hour, 72 * time.Hour}

// misses are errors in a finish, each as a share of the time that it really took.
type misses []float64

func (m misses) within(share float64) float64 {
	return float64(len(slices.DeleteFunc(slices.Clone(m), func(miss float64) bool { return miss > share }))) / float64(len(m))
}

func (m misses) median() float64 { return slices.Sorted(slices.Values(m))[len(m)/2] }

func (m misses) String() string {
	return fmt.Sprintf("median error %4.1f%%, %3.0f%% within 20%%", 100*m.median(), 100*m.within(0.2))
}

// score sets the forecasts against one that spreads the past share of lent time evenly.
type score struct {
	forecast, even misses
	// covered counts the finishes between Earliest and Latest.
	covered int
}

func (s *score) add(f Finish, now, even, truth time.Time) {
	miss := func(at time.Time) float64 { return math.Abs(float64(at.Sub(truth))) / float64(truth.Sub(now)) }
	s.forecast, s.even = append(s.forecast, miss(f.At)), append(s.even, miss(even))
	if !truth.Before(f.Earliest) && !truth.After(f.Latest) {
		s.covered++
	}
}

func (s score) String() string {
	return fmt.Sprintf("%4d queues: %v, %3d%% in the range; spread evenly: %v", len(s.forecast), s.forecast, 100*s.covered/len(s.forecast), s.even)
}

// generatedQueue returns forty lines of one list for two slots, after ten others have run, and
// the time that they will really take. Runs vary by about a quarter.
func generatedQueue(draw *rand.Rand, size time.Duration) (runs *Runs, jobs []Job, work time.Duration) {
	length := func() time.Duration { return time.Duration(float64(size/20) * math.Exp(0.25*draw.NormFloat64())) }
	command := func(i int) []string { return []string{"sh", "-c", fmt.Sprint("./simulate --seed ", i)} }
	runs = &Runs{}
	for i := range 10 {
		runs.Add(command(100+i), "/study", length())
	}
	var slots [2]time.Duration
	for i := range 40 {
		jobs = append(jobs, Job{ID: queue.ID(i + 1), Command: command(i), Folder: "/study"})
		slots = [2]time.Duration{max(slots[0], slots[1]), min(slots[0], slots[1]) + length()}
	}
	return runs, jobs, max(slots[0], slots[1])
}

// doneAt returns when the leases after now add up to some work, or zero.
func doneAt(leases timeline.Spans, now time.Time, work time.Duration) time.Time {
	for _, span := range leases.Clip(timeline.Span{Start: now, End: timeline.Always().End}) {
		if work -= span.Duration(); work <= 0 {
			return span.End.Add(work)
		}
	}
	return time.Time{}
}

// measure submits queues at moments when an owner is there, after two weeks of history. The
// truth is what `sublet replay` lends under the default policy, for each machine alone. A
// queue that would run into a gap, or past the trace's end, is left out.
func measure(site timeline.Site, moments int) (all score, bySize []score) {
	const mostMachines = 20
	var (
		draw     = rand.New(rand.NewPCG(1, 2))
		settings = policy.Defaults(site.Zone)
		leasesOf = map[string]timeline.Spans{}
		machines = draw.Perm(len(site.Trace))[:min(len(site.Trace), mostMachines)]
	)
	bySize = make([]score, len(sizes))
	for range moments {
		m := site.Trace[machines[draw.IntN(len(machines))]]
		began := m.Presences[0].Start
		later := m.Presences.Clip(timeline.Span{Start: began.Add(studied.WarmUp), End: timeline.Always().End})
		if len(later) == 0 {
			continue
		}
		if leasesOf[m.Name] == nil {
			leasesOf[m.Name] = studied.Trial{Trace: timeline.Trace{m}, Lead: time.Minute, Sharing: studied.Sharing{Solo: true}}.Run(settings).Leases[m.Name]
		}
		now := doneAt(later, began, time.Duration(1+draw.Int64N(int64(later.Duration()))))
		outlook := Foresee(Owner{History: m, Policy: settings, Lead: time.Minute}, now)
		past := timeline.Span{Start: timeline.Later(began, now.Add(-modelDays*timeline.Day)), End: now}
		share := float64(leasesOf[m.Name].Clip(past).Duration()) / float64(past.Duration()-m.Gaps.Clip(past).Duration())
		for i, size := range sizes {
			runs, jobs, work := generatedQueue(draw, size)
			truth := doneAt(leasesOf[m.Name], now, work)
			if truth.IsZero() || m.Gaps.Overlaps(timeline.Span{Start: now, End: truth}) {
				continue
			}
			f := runs.Finish(jobs, queue.Capacity{Slots: 2}, outlook)
			even := now.Add(time.Duration(float64(f.Work) / max(share, 0.01)))
			all.add(f, now, even, truth)
			bySize[i].add(f, now, even, truth)
		}
	}
	return all, bySize
}

func TestFinishOnTraces(t *testing.T) {
	for _, site := range sites.Read(t, *traceFolder) {
		t.Run(site.Name, func(t *testing.T) {
			all, bySize := measure(site.Site, *questions)
			lines := []string{fmt.Sprint("all   ", all)}
			for i, s := range bySize {
				lines = append(lines, fmt.Sprintf("%3.0f h %v", sizes[i].Hours(), s))
			}
			t.Log("\n" + strings.Join(lines, "\n"))
			if all.forecast.median() > 0.2 {
				t.Error("the median error is over 20%")
			}
		})
	}
}

func TestFinishInAGeneratedOffice(t *testing.T) {
	all, _ := measure(timeline.Site{Trace: sites.Office(5, 70), Zone: time.UTC}, 60)
	t.Log(all)
	if all.forecast.median() > 0.2 || all.forecast.within(0.2) <= all.even.within(0.2) {
		t.Error("the median error should be within 20%, and more should be than if lent time were spread evenly")
	}
}

func TestFinishForAGeneratedOwnerOfFixedHabits(t *testing.T) {
	owner := testenv.Daily(sites.Hours(9, 9).Start, 42, 8*time.Hour)
	all, _ := measure(timeline.Site{Trace: timeline.Trace{owner}, Zone: time.UTC}, 30)
	t.Log(all)
	if all.forecast.median() > 0.1 {
		t.Error("the median error is over 10%")
	}
}
