package batchsim

import (
	"errors"
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"sublet/internal/model/workload"
)

// On 4 processors, job 1 holds 2 until 100, and job 2 needs 3. So the shadow
// time is 100, with 1 extra processor. Job 3 would run past it on 2, and must
// wait. Job 4 takes the extra one, so that none is left for job 5. Job 6 ends
// just at the shadow time.
func TestBackfillingNeverDelaysTheHeadOfTheQueue(t *testing.T) {
	log := logOf(row{0, 100, 100, 2, 1}, row{1, 50, 50, 3, 2}, row{2, 200, 200, 2, 3},
		row{3, 500, 500, 1, 4}, row{4, 500, 500, 1, 5}, row{5, 95, 95, 1, 6})
	for policy, want := range map[Policy][]int64{FCFS: {0, 99, 148, 147, 146, 345}, EASY: {0, 99, 148, 0, 146, 0}} {
		if got := waitsOf(run(t, log, 4, policy, nil)); !slices.Equal(got, want) {
			t.Errorf("%s: waits are %v, want %v", policy, got, want)
		}
	}
}

// User 1's first jobs run for 10 and 21 s, so the last job is predicted at 15 s.
// It fits before the shadow time of 200, although it requests 1,000 s.
func TestEASYPlusPlusBackfillsByTheMeanOfTheLastTwo(t *testing.T) {
	history := []row{{0, 10, 1000, 1, 1}, {0, 21, 1000, 1, 1}, {100, 100, 100, 1, 2}, {101, 10, 10, 2, 3}}
	for _, c := range []struct {
		policy       Policy
		submit, wait int64
	}{{EASYPlusPlus, 185, 0}, {EASYPlusPlus, 186, 24}, {EASY, 185, 25}} {
		log := logOf(append(history, row{c.submit, 5, 1000, 1, 1})...)
		if got := waitsOf(run(t, log, 2, c.policy, nil))[4]; got != c.wait {
			t.Errorf("%s, submitted at %d: the wait is %d, want %d", c.policy, c.submit, got, c.wait)
		}
	}
}

func TestCorrectionsAddToTheFirstPredictionAndEndAtTheRequest(t *testing.T) {
	var got []int64
	for prediction := int64(10); prediction < 1e6; got = append(got, prediction) {
		prediction = corrected(10, prediction, 1e6)
	}
	if want := []int64{70, 310, 910, 1810, 3610, 7210, 18010, 36010, 72010, 180010, 360010, 1e6}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// Changing what the log says of one job's fate may change nothing that happens
// before that job ends.
func TestPredictedUsesOnlyJobsThatHaveEnded(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows := drawRows(t, 8)
		before := run(t, logOf(rows...), 8, Predicted, nil)
		i := rapid.IntRange(0, len(rows)-1).Draw(t, "job")
		rows[i].run = rows[i].request
		changed := logOf(rows...)
		for j := range changed.Jobs {
			changed.Jobs[j].Wait = time.Duration(j) * time.Hour
		}
		changed.Jobs[i].Status = 5
		end := before.Outcomes[i].Submit + before.Outcomes[i].Turnaround
		for j, after := range run(t, changed, 8, Predicted, nil).Outcomes {
			if o := before.Outcomes[j]; o.Submit+o.Wait < end && o.Wait != after.Wait {
				t.Fatalf("job %d waits %v and then %v, though it starts before job %d ends", j, o.Wait, after.Wait, i)
			}
		}
	})
}

// A user's jobs always take a minute and request a day. Only a policy that has
// learnt this backfills the last of them.
func TestPredictedLearnsWhatRequestsDoNotSay(t *testing.T) {
	var rows []row
	for i := range int64(200) {
		rows = append(rows, row{100 * i, 60, 86400, 1, 1})
	}
	log := logOf(append(rows, row{30000, 7200, 7200, 1, 2}, row{30001, 10, 10, 2, 3}, row{30002, 60, 86400, 1, 1})...)
	easy, predicted := waitsOf(run(t, log, 2, EASY, nil))[202], waitsOf(run(t, log, 2, Predicted, nil))[202]
	if easy != 7208 || predicted != 0 {
		t.Errorf("the wait is %d under EASY and %d with predictions, want 7208 and 0", easy, predicted)
	}
}

func TestEveryJobIsSimulatedOrCounted(t *testing.T) {
	log := logOf(
		row{0, 0, 10, 1, 1}, row{-1, 5, 10, 1, 1}, row{0, 5, 10, -1, 1}, row{0, 5, 10, 5, 1}, row{0, 5, 10, 1, 1},
		row{9, 20, 10, 4, 1}, row{8, 5, -1, 4, 1}, row{50, 5, 10, 2, 1}, row{60, 5, 10, 1, 1})
	log.Jobs[4].Procs = 5
	log.Jobs[7].RequestedProcs = workload.Unknown
	log.Jobs[8].Run = 100 * time.Millisecond
	result := run(t, log, 4, EASY, nil)
	if got, want := result.Batch.Skipped, (Skipped{NoRunTime: 1, NoSubmitTime: 1, NoSize: 1, TooLarge: 2}); got != want {
		t.Errorf("skipped %+v, want %+v", got, want)
	}
	if got, want := result.Batch.Adjusted, (Adjusted{1, 1, 1, 1, 1}); got != want {
		t.Errorf("adjusted %+v, want %+v", got, want)
	}
	if got, want := waitsOf(result), []int64{4, 0, 0, 0}; !slices.Equal(got, want) {
		t.Errorf("waits in file order are %v, want %v", got, want)
	}
	if skip := Admit(log, 4, RequestSkip); skip.Skipped.NoRequest != 1 || skip.Len()+skip.Skipped.Total() != len(log.Jobs) {
		t.Errorf("with skip, %d jobs run and %+v do not", skip.Len(), skip.Skipped)
	}
	if request := Admit(log, 4, RequestLongest).tasks[0].request; request != 20 {
		t.Errorf("with longest, the request is %d, want 20", request)
	}
}

func TestASummaryIsOverAllJobsAndEachClass(t *testing.T) {
	study := Study{Procs: 2, Policy: FCFS, Deadline: 100 * time.Second, Power: Power{ClusterProc: 3600}}
	f, err := study.Run(logOf(row{0, 100, 100, 1, 1}, row{0, 5, 5, 2, 1}))
	if err != nil {
		t.Fatal(err)
	}
	want := Summary{
		Jobs: 2, MeanWait: 50, P95Wait: 100, MaxWait: 100, MeanTurnaround: 102.5, MeanSlowdown: (1 + 10.5) / 2,
		ClusterTime: 110, Utilisation: 110.0 / 210, Late: 0.5,
	}
	if f.Summary != want || math.Abs(f.Energy-0.11) > 1e-9 {
		t.Errorf("got %+v and %v kWh, want %+v and 0.11", f.Summary, f.Energy, want)
	}
	if c := f.Classes; len(c) != 2 || c[1].Class != "batch 2" || c[1].MeanWait != 100 || c[1].Utilisation != 10.0/210 {
		t.Errorf("the classes are %+v", c)
	}
}

func TestAQueueOfCenturiesIsRefused(t *testing.T) {
	long := row{0, 90 * 365 * 86400, -1, 1, 1}
	if _, err := (Study{Procs: 1, Policy: EASY}).Run(logOf(long, long, long, long)); !errors.Is(err, ErrHorizon) {
		t.Errorf("got %v", err)
	}
}
