package predict

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"sublet/internal/model/jobtime"
	"sublet/internal/model/workload"
)

// smallLog draws jobs on so few seconds that ties abound, in no order.
func smallLog(t *rapid.T) []workload.Job {
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) workload.Job {
		number := func(name string, top int) int { return rapid.IntRange(-1, top).Draw(t, name) }
		return workload.Job{
			Submit: someSeconds(t, 30), Wait: someSeconds(t, 4), Run: someSeconds(t, 12), RequestedTime: someSeconds(t, 9),
			User: number("user", 1), Application: number("application", 1), Procs: number("procs", 2), Status: number("status", 1),
		}
	}), 1, 40).Draw(t, "jobs")
}

func someSeconds(t *rapid.T, most int) time.Duration {
	return max(workload.Unknown, time.Duration(rapid.IntRange(-1, most).Draw(t, "seconds"))*time.Second)
}

// The test includes predictions made at the very moment of the end, and so the
// job's own, even if it takes no time.
func TestAJobsOutcomeChangesNoPredictionUpToItsEnd(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		jobs := smallLog(t)
		other, i := slices.Clone(jobs), rapid.IntRange(0, len(jobs)-1).Draw(t, "changed")
		other[i].Run, other[i].Status, other[i].CPU, other[i].MemoryKB = someSeconds(t, 20), 1-jobs[i].Status, time.Second, 9
		before, after := Log(jobs, nil), Log(other, nil)
		for j := range jobs {
			if jobs[j].Submit <= min(jobs[i].End(), other[i].End()) && before[j] != after[j] {
				t.Fatalf("job %d went from %v to %v", j, before[j], after[j])
			}
		}
	})
}

func TestLaterSubmissionsChangeNoPrediction(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		jobs := smallLog(t)
		slices.SortStableFunc(jobs, func(a, b workload.Job) int { return cmp.Compare(a.Submit, b.Submit) })
		cut := rapid.IntRange(1, len(jobs)).Draw(t, "cut")
		if whole, part := Log(jobs, nil), Log(jobs[:cut], nil); !slices.Equal(whole[:cut], part) {
			t.Fatalf("%v, and with later jobs %v", part, whole[:cut])
		}
	})
}

func TestAnUnknownWaitCountsAsNone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		jobs := smallLog(t)
		known := slices.Clone(jobs)
		for i := range known {
			known[i].Wait = max(0, known[i].Wait)
		}
		if !slices.Equal(Log(jobs, nil), Log(known, nil)) {
			t.Fatal("the predictions differ")
		}
	})
}

func TestEveryJobGetsAPositiveTimeInsideItsInterval(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		jobs := smallLog(t)
		scale := rapid.SampledFrom([]float64{1e-6, 1, 600, 9e7}).Draw(t, "scale")
		for i := range jobs {
			for _, d := range []*time.Duration{&jobs[i].Submit, &jobs[i].Wait, &jobs[i].Run, &jobs[i].RequestedTime} {
				*d = time.Duration(float64(*d) * scale)
			}
		}
		for i, p := range Log(jobs, nil) {
			if p.Low <= 0 || !p.Holds(p.Run) {
				t.Fatalf("job %d: %+v", i, p)
			}
		}
	})
}

// series is a log in which each job is submitted after the last has ended.
type series []workload.Job

func (s series) then(n int, job workload.Job, run time.Duration) series {
	s = slices.Clone(s)
	for range n {
		job.Submit, job.Run = 0, run
		if len(s) > 0 {
			job.Submit = s[len(s)-1].End() + time.Minute
		}
		s = append(s, job)
	}
	return s
}

func (s series) next(job workload.Job) jobtime.Prediction {
	return Log(s.then(1, job, workload.Unknown), nil)[len(s)]
}

func TestTwentyCrashesDoNotDragDownAnHour(t *testing.T) {
	for _, job := range []workload.Job{
		{Application: 1, RequestedTime: 2 * time.Hour}, {Application: 1, RequestedTime: workload.Unknown}, {Application: workload.Unknown},
	} {
		for _, status := range []int{workload.Failed, workload.Completed, workload.Unknown} {
			crash, other := job, job
			job.Status, crash.Status, other.Application, other.Procs = workload.Completed, status, 2, 8
			for name, past := range map[string]series{
				"after one run":          series{}.then(1, job, time.Hour).then(20, crash, time.Second),
				"after many":             series{}.then(30, job, time.Hour).then(20, crash, time.Second),
				"before one run":         series{}.then(20, crash, time.Second).then(1, job, time.Hour),
				"of another application": series{}.then(3, job, time.Hour).then(20, other, time.Second),
			} {
				if got := past.next(job).Run; jobtime.Accuracy(got, time.Hour) < 0.95 {
					t.Errorf("crashes %s, with status %d and %+v: %v", name, status, job, got)
				}
			}
		}
	}
}

func TestTheFirstJobIsPredictedAtItsRequest(t *testing.T) {
	for _, limit := range []time.Duration{10 * time.Second, 100 * time.Second, time.Hour, 48 * time.Hour} {
		if got := (series{}).next(workload.Job{RequestedTime: limit}); got.Run != limit || !got.Uncertain {
			t.Errorf("for %v: %+v", limit, got)
		}
	}
}

func TestFailuresAloneDoNotDragDownARequest(t *testing.T) {
	job := workload.Job{RequestedTime: time.Hour, Status: workload.Failed}
	if got := (series{}).then(20, job, time.Second).next(job).Run; got < 30*time.Minute {
		t.Errorf("predicted %v", got)
	}
}

func TestJobsThatAreReallyInstantAreBelieved(t *testing.T) {
	job := workload.Job{Status: workload.Completed}
	for name, past := range map[string]series{
		"from the start": series{}.then(3, job, time.Second),
		"in the end":     series{}.then(3, job, time.Hour).then(jobtime.MaxCrashStreak+10, job, time.Second),
	} {
		if got := past.next(job).Run; got != time.Second {
			t.Errorf("%s: %v", name, got)
		}
	}
}

func TestSimilarJobsCountMost(t *testing.T) {
	base := workload.Job{User: 1, Application: 1, Procs: 4, RequestedTime: time.Hour}
	user, application, size, limit := base, base, base, base
	user.User, application.Application, size.Procs, limit.RequestedTime = 2, 2, 8, 2*time.Hour
	for _, other := range []workload.Job{user, application, size, limit} {
		var past series
		for range 20 {
			past = past.then(1, base, 100*time.Second).then(1, other, 900*time.Second)
		}
		if a, b := past.next(base).Run, past.next(other).Run; a != 100*time.Second || b != 900*time.Second {
			t.Errorf("beside %+v: %v and %v", other, a, b)
		}
	}
}

func TestAnUnseenApplicationIsUncertain(t *testing.T) {
	past := series{}.then(3, workload.Job{User: 1, Application: 1}, time.Minute).then(1, workload.Job{User: 1, Application: -1}, time.Minute).
		then(1, workload.Job{User: 1, Application: 3}, workload.Unknown)
	for job, want := range map[workload.Job]bool{
		{User: 1, Application: 1}: false, {User: 2, Application: 1}: false, {User: 1, Application: -1}: false,
		{User: 1, Application: 2}: true, {User: 1, Application: 3}: true, {User: 2, Application: -1}: true,
	} {
		if got := past.next(job).Uncertain; got != want {
			t.Errorf("user %d, application %d: uncertain is %v", job.User, job.Application, got)
		}
	}
}

// generatedLog has ten users, each with three applications of different lengths.
// spread gives the log of a run time over the application's own.
func generatedLog(n int, spread func(i int, r *rand.Rand) float64) []workload.Job {
	r, jobs := rand.New(rand.NewPCG(7, 8)), make([]workload.Job, n)
	for i := range jobs {
		user, application := r.IntN(10), r.IntN(3)
		seconds := math.Exp(3 + 0.2*float64(user) + 1.5*float64(application) + spread(i, r))
		run := time.Duration(max(1, math.Round(seconds*1e3))) * time.Millisecond
		jobs[i] = workload.Job{Submit: time.Duration(i) * 10 * time.Minute, Run: run, User: user, Application: application}
	}
	return jobs
}

func TestIntervalsHoldNineInTenWhateverTheSpread(t *testing.T) {
	for name, spread := range map[string]func(int, *rand.Rand) float64{
		"tight":    func(_ int, r *rand.Rand) float64 { return 0.01 * r.NormFloat64() },
		"wide":     func(_ int, r *rand.Rand) float64 { return 2 * r.NormFloat64() },
		"skewed":   func(_ int, r *rand.Rand) float64 { return math.Log(r.ExpFloat64()) },
		"two ways": func(_ int, r *rand.Rand) float64 { return 0.1*r.NormFloat64() - 3*oneIf(r.IntN(4) == 0) },
		"shifting": func(i int, r *rand.Rand) float64 { return (0.05 + float64(i/500%2)) * r.NormFloat64() },
	} {
		for _, n := range []int{400, 4000} {
			jobs := generatedLog(n, spread)
			if held := Score(jobs, Log(jobs, nil)).Coverage.Value(); held < 0.85 || held > 0.95 {
				t.Errorf("%d %s jobs: the intervals held %.3f", n, name, held)
			}
		}
	}
}

// The prior favours the latest run, which is always wrong here.
func TestTheNetworkLearnsWhatThePriorGetsWrong(t *testing.T) {
	var jobs series
	for range 300 {
		jobs = jobs.then(1, workload.Job{}, 20*time.Second).then(1, workload.Job{}, 500*time.Second)
	}
	for i, p := range Log(jobs, nil) {
		if i >= 400 && p.Run != jobs[i].Run {
			t.Fatalf("job %d: predicted %v, and it took %v", i, p.Run, jobs[i].Run)
		}
	}
}

func TestAScoreWorkedOutInFull(t *testing.T) {
	const s = time.Second
	job := workload.Job{RequestedTime: 100 * s}
	jobs := series{}.then(1, job, 50*s).then(1, job, 0).then(1, job, 250*s).then(1, job, 75*s)
	same := jobtime.Prediction{Run: 100 * s, Low: 60 * s, High: 200 * s}
	score := Score(jobs, slices.Repeat([]jobtime.Prediction{same}, 4))
	// The means of the last two are 100 (the request), 50 and 150, which is cut to 100.
	for name, pair := range map[string][2]float64{
		"accuracy":  {score.Accuracy.Value(), (0.5 + 0.4 + 0.75) / 3},
		"last two":  {score.LastTwo.Value(), (0.5 + 0.2 + 0.5) / 3},
		"capped":    {score.Capped.Value(), (0.5 + 0.2 + 0.75) / 3},
		"requested": {score.Requested.Value(), (0.5 + 0.4 + 0.75) / 3},
		"held":      {score.Coverage.Value(), 1.0 / 3},
	} {
		if math.Abs(pair[0]-pair[1]) > 1e-12 {
			t.Errorf("%s is %v, want %v", name, pair[0], pair[1])
		}
	}
}

// BenchmarkPredictLog shows that the time for a job does not grow with the log.
func BenchmarkPredictLog(b *testing.B) {
	for name, n := range map[string]int{"10k": 10_000, "100k": 100_000} {
		jobs := generatedLog(n, func(_ int, r *rand.Rand) float64 { return r.NormFloat64() })
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				Log(jobs, nil)
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*n), "µs/job")
		})
	}
}
