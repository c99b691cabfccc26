package synth

import (
	"math"
	"reflect"
	"slices"
	"testing"
	"time"

	"sublet/internal/model/workload"

	"pgregory.net/rapid"
)

func plainJob(submit, run time.Duration, size, user int) workload.Job {
	return workload.Job{
		Submit: submit, Wait: time.Second, Run: run, Procs: size, CPU: workload.Unknown, MemoryKB: workload.Unknown, RequestedProcs: workload.Unknown,
		RequestedTime: workload.Unknown, RequestedMemoryKB: workload.Unknown, User: user, Group: workload.Unknown, Application: workload.Unknown, Queue: 1,
	}
}

// office generates a log whose users submit bursts on weekdays from 09:00 to
// 17:00. Wide jobs run longer, with a heavy tail, and long jobs use more memory.
func office(weeks int) workload.Log {
	rng := seeded()
	log := workload.Log{Start: time.Date(2025, 1, 6, 0, 0, 0, 0, time.UTC), Procs: 64, Interactive: []int{0}}
	for d := range 7 * weeks {
		for n := 10 + rng.IntN(30); n > 0 && d%7 < 5; n-- {
			user, at := 1000+rng.IntN(30), time.Duration(d)*day+time.Duration(9*3600+rng.IntN(8*3600))*time.Second
			size := []int{1, 4, 16}[user%3]
			typical := 100 * float64(size) * math.Exp(1.2*rng.NormFloat64())
			for range 1 + rng.IntN(6) {
				job := plainJob(at, wholeSeconds(typical*(1+0.03*rng.NormFloat64())), size, user)
				job.RequestedTime, job.MemoryKB = job.Run.Truncate(time.Hour)+time.Hour, math.Round(500*math.Sqrt(typical))
				job.Queue = min(1, user%3)
				log.Jobs, at = append(log.Jobs, job), at+time.Duration(rng.IntN(120))*time.Second
			}
		}
	}
	return log
}

func ensemble(t *testing.T, log workload.Log, method Method, scale Scale) ([]workload.Log, Fidelity) {
	t.Helper()
	model, err := Fit(log, method)
	if err != nil {
		t.Fatal(err)
	}
	members, comparison := make([]workload.Log, EnsembleSize), model.Compare(scale)
	for i := range members {
		if members[i], err = model.Draw(7, i, scale); err != nil {
			t.Fatal(err)
		}
		comparison.Add(members[i])
	}
	return members, comparison.Fidelity()
}

func TestAnEnsembleIsLikeItsLogAndCloserThanTheGaussian(t *testing.T) {
	log := office(12)
	_, f := ensemble(t, log, FilteredKernel, Scale{})
	near(t, "the worst error", f.WorstError, 0, 0.05)
	near(t, "the distance of run time", f.RunDistance, 0, 0.02)
	near(t, "the distance of size", f.SizeDistance, 0, 0.02)
	near(t, "the distance of the week", f.WeekDistance, 0, 0.08)
	near(t, "the correlation", f.Correlation.Drawn, f.Correlation.Real, 0.03)
	near(t, "the share in bursts", f.InBursts.Drawn, f.InBursts.Real, 0.05)
	near(t, "the share of repeats", f.Repeats.Drawn, f.Repeats.Real, 0.05)
	near(t, "the users", f.Users.Drawn, 30, 0)
	if _, baseline := ensemble(t, log, Gaussian, Scale{}); baseline.MeanError < 5*f.MeanError || baseline.RunDistance < 0.1 {
		t.Errorf("the baseline's error is %.3f and its distance %.3f", baseline.MeanError, baseline.RunDistance)
	}
}

// Each real job carries its number in a field that is passed on unchanged.
func TestAMemberIsNotTheLogReplayed(t *testing.T) {
	log := office(12)
	for i := range log.Jobs {
		log.Jobs[i].Partition = i
	}
	members, f := ensemble(t, log, FilteredKernel, Scale{})
	jobs := members[0].Jobs
	var sameRun, sameTimeOfWeek, handovers, oldCompany float64
	for i, job := range jobs[1:] {
		source, before := log.Jobs[job.Partition], log.Jobs[jobs[i].Partition]
		if job.Run == source.Run {
			sameRun++
		}
		if apart := (job.Submit - source.Submit).Abs() % (7 * day); min(apart, 7*day-apart) < time.Hour {
			sameTimeOfWeek++
		}
		if source.User != before.User {
			handovers++
			if source.Submit/day == before.Submit/day {
				oldCompany++
			}
		}
	}
	near(t, "the share with their model's run time", sameRun/float64(len(jobs)), 0, 0.15)
	near(t, "the share at their model's time of the week", sameTimeOfWeek/float64(len(jobs)), 0, 0.15)
	near(t, "the share of neighbours who met on a real day", oldCompany/handovers, 0, 0.1)
	near(t, "the share of copies", f.Copies, 0, 0)
}

func TestTheSeedAndTheMemberFixTheDraw(t *testing.T) {
	log := office(3)
	members, _ := ensemble(t, log, FilteredKernel, Scale{})
	model, _ := Fit(log, FilteredKernel)
	again, _ := model.Draw(7, 3, Scale{})
	other, _ := model.Draw(8, 3, Scale{})
	if !reflect.DeepEqual(again, members[3]) || reflect.DeepEqual(other, again) || reflect.DeepEqual(members[2], again) {
		t.Error("a draw must depend on the seed and the member, and on nothing else")
	}
	if !reflect.DeepEqual(log, office(3)) {
		t.Error("the real log was changed")
	}
}

func TestAComparisonCountsCopies(t *testing.T) {
	log := office(1)
	sortBySubmit(log.Jobs)
	model, _ := Fit(log, FilteredKernel)
	comparison := model.Compare(Scale{})
	comparison.Add(log)
	if f := comparison.Fidelity(); f.Copies != 1 || f.WorstError != 0 {
		t.Errorf("the log against itself gave %+v", f)
	}
}

func TestDaysAndLoadScaleTheJobs(t *testing.T) {
	log := office(6)
	for _, scale := range []Scale{{Days: 14}, {Days: 210}, {Load: 0.3}, {Days: 84, Load: 2.5}} {
		members, _ := ensemble(t, log, FilteredKernel, scale)
		want, jobs := float64(len(log.Jobs)), 0
		if scale.Days > 0 {
			want *= float64(scale.Days) / 42
		}
		if scale.Load > 0 {
			want *= scale.Load
		}
		for _, member := range members {
			jobs += len(member.Jobs)
		}
		near(t, "the jobs over those expected", float64(jobs)/EnsembleSize/want, 1, 0.08)
	}
}

func TestAPairOfMembersHasEachRealDayTwice(t *testing.T) {
	model, _ := Fit(office(10), FilteredKernel)
	first, second := model.calendar(5, 2, Scale{}), model.calendar(5, 3, Scale{})
	for d, source := range first {
		if source%7 != d%7 {
			t.Fatalf("day %d is modelled on day %d", d, source)
		}
	}
	if slices.Equal(first, second) {
		t.Error("the calendars are the same")
	}
	for i, source := range slices.Sorted(slices.Values(slices.Concat(first, second))) {
		if source != i/2 {
			t.Fatalf("day %d is not used twice", i/2)
		}
	}
}

func TestHabitsFollowTheSitesClockIntoSummer(t *testing.T) {
	zone, err := time.LoadLocation("Europe/Lisbon")
	if err != nil {
		t.Skip(err)
	}
	log := office(4)
	log.Start = log.Start.In(zone)
	members, _ := ensemble(t, log, FilteredKernel, Scale{Days: 250})
	var winter, summer mean
	for _, job := range members[0].Jobs {
		if at := log.Start.Add(job.Submit); at.IsDST() {
			summer.add(float64(at.Hour()))
		} else {
			winter.add(float64(at.Hour()))
		}
	}
	near(t, "the mean hour in summer", summer.value(), winter.value(), 0.3)
}

func TestALogOfStartTimesGivesMembersThatFitTheMachine(t *testing.T) {
	rng, log := seeded(), workload.Log{Procs: 8}
	for at := time.Duration(0); at < 21*day; at += time.Duration(rng.IntN(3000)) * time.Second {
		job := plainJob(at, time.Duration(1+rng.IntN(5000))*time.Second, 8, rng.IntN(9))
		job.Wait = workload.Unknown
		log.Jobs, at = append(log.Jobs, job), at+job.Run
	}
	overlaps := func(scale Scale) (n int) {
		members, _ := ensemble(t, log, FilteredKernel, scale)
		for i, job := range members[0].Jobs[1:] {
			if job.Submit < members[0].Jobs[i].End() {
				n++
			}
		}
		return n
	}
	if n := overlaps(Scale{}); n > 0 {
		t.Errorf("%d jobs find no room", n)
	}
	if overlaps(Scale{Load: 1.3}) == 0 {
		t.Error("more load makes no queue")
	}
	log.Jobs[0].Wait = time.Minute
	if overlaps(Scale{}) == 0 {
		t.Error("jobs are held although the log has a queue")
	}
}

func TestWhatCannotBeDrawnIsRefused(t *testing.T) {
	for name, jobs := range map[string][]workload.Job{
		"no dates": {plainJob(workload.Unknown, 0, 1, 1)}, "too long": {plainJob(0, 0, 1, 1), plainJob(MaxDays*day, 0, 1, 1)},
	} {
		if _, err := Fit(workload.Log{Jobs: jobs}, FilteredKernel); err == nil {
			t.Errorf("%s: no error", name)
		}
	}
	model, _ := Fit(office(1), FilteredKernel)
	for _, scale := range []Scale{{Days: -1}, {Load: math.NaN()}, {Load: 101}, {Days: MaxDays, Load: 100}} {
		if _, err := model.Draw(1, 0, scale); err == nil {
			t.Errorf("%+v: no error", scale)
		}
	}
}

func oddJob(t *rapid.T) workload.Job {
	lengths := rapid.SampledFrom([]time.Duration{workload.Unknown, 0, 300 * time.Millisecond, time.Second, time.Minute, time.Hour, day, 20 * day})
	numbers := rapid.SampledFrom([]int{workload.Unknown, 0, 1, 3, 64, 1 << 30})
	job := plainJob(max(0, lengths.Draw(t, "submit")), lengths.Draw(t, "run"), numbers.Draw(t, "size"), numbers.Draw(t, "user"))
	job.Wait, job.RequestedTime, job.CPU = min(0, lengths.Draw(t, "wait")), lengths.Draw(t, "request"), lengths.Draw(t, "cpu")
	job.MemoryKB, job.Queue = float64(numbers.Draw(t, "memory")), numbers.Draw(t, "queue")
	return job
}

func TestAnyLogGivesValidMembers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		log := workload.Log{Procs: rapid.SampledFrom([]int{0, 64}).Draw(t, "procs"), Jobs: rapid.SliceOfN(rapid.Custom(oddJob), 1, 60).Draw(t, "jobs")}
		scale := Scale{rapid.IntRange(0, 9).Draw(t, "days"), rapid.SampledFrom([]float64{0, MinLoad, 2.5}).Draw(t, "load")}
		model, err := Fit(log, rapid.SampledFrom([]Method{FilteredKernel, PlainKernel, Gaussian}).Draw(t, "method"))
		if err != nil {
			t.Fatal(err)
		}
		member, err := model.Draw(1, 0, scale)
		if err != nil || len(member.Jobs) == 0 {
			t.Fatalf("%d jobs, %v", len(member.Jobs), err)
		}
		last, users, end := time.Duration(0), 0, model.first+max(model.length(scale), 2*copyShift)
		for i, job := range member.Jobs {
			whole := job.Submit%time.Second == 0 && (job.Run == workload.Unknown || job.Run%time.Second == 0) && job.MemoryKB == math.Trunc(job.MemoryKB)
			if !whole || job.Number != i+1 || job.Submit < last || job.Submit >= end || job.User > users+1 || job.Wait != workload.Unknown {
				t.Fatalf("job %d is %+v", i+1, job)
			}
			last, users = job.Submit, max(users, job.User)
		}
		comparison := model.Compare(scale)
		comparison.Add(member)
		if f := comparison.Fidelity(); f.Copies > 0 || math.IsNaN(f.MeanError+f.RunDistance+f.WeekDistance+f.Correlation.Drawn) {
			t.Fatalf("%+v", f)
		}
	})
}
