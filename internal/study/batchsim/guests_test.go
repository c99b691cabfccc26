package batchsim

import (
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"sublet/internal/model/timeline"
	"sublet/internal/study/replay"
	"sublet/test/testenv"
)

const hour = 3600

// officeSchedule has one desktop whose owner is in from 09:00 to 17:00. It is lent
// from 18:00 until early before the owner comes.
func officeSchedule(t *testing.T, first time.Time, days int, early time.Duration) *Schedule {
	t.Helper()
	machine := testenv.Daily(first.Add(9*time.Hour), days, 8*time.Hour)
	var leases timeline.Spans
	for i, p := range machine.Presences[1:] {
		leases = append(leases, timeline.Span{Start: machine.Presences[i].End.Add(time.Hour), End: p.Start.Add(-early)})
	}
	schedule, err := NewSchedule(timeline.Trace{machine}, map[string]timeline.Spans{machine.Name: leases}, first.Location())
	if err != nil {
		t.Fatal(err)
	}
	return schedule
}

// The cluster is full for 100 hours. A job of 2 hours on 2 cores comes at 08:00,
// an hour before the desktop's owner.
func TestAReclaimedGuestIsFrozenOrRestarted(t *testing.T) {
	log := logOf(row{0, 100 * hour, 100 * hour, 2, 1}, row{8 * hour, 2 * hour, 2 * hour, 2, 1})
	met := Borrowed{Fitting: 2, NoMemory: 2, Moved: 1, Disturbed: 1, Owners: 1}
	for name, c := range map[string]struct {
		pool                   Pool
		end, busy, lost, froze float64
	}{
		"frozen until 18:00":           {Pool{Speed: 1}, 19, 2, 0, 9},
		"restarted":                    {Pool{Speed: 1, Restart: true}, 102, 1, 2, 0},
		"restarted after an hour":      {Pool{Speed: 1, RestartAfter: time.Hour}, 102, 1, 2, 1},
		"thawed just before a restart": {Pool{Speed: 1, RestartAfter: 9 * time.Hour}, 19, 2, 0, 9},
		"done as the owner returns":    {Pool{Speed: 2, Restart: true}, 9, 1, 0, 0},
		"slow":                         {Pool{Speed: 0.5}, 21, 4, 0, 9},
	} {
		c.pool.Schedule, c.pool.Cores = officeSchedule(t, monday, 30, 0), 2
		result := run(t, log, 2, EASY, &c.pool)
		want := met
		want.BusyTime, want.CoreTime, want.LostTime, want.LongestFreeze = c.busy*hour, 2*c.busy*hour, c.lost*hour, c.froze*hour
		want.Restarted, want.Freezes = int(min(1, c.lost)), int(min(1, c.froze))
		want.Finished = 1 - want.Restarted
		if o := result.Outcomes[1]; (o.Submit+o.Turnaround).Hours() != c.end || result.Borrowed != want {
			t.Errorf("%s: ends at %v with\n%+v, want %v h with\n%+v", name, o.Submit+o.Turnaround, result.Borrowed, c.end, want)
		}
	}
}

func TestOnlyAGuestInTheLastMinuteDisturbs(t *testing.T) {
	for _, c := range []struct {
		early     time.Duration
		run       int64
		disturbed int
	}{{0, hour - 60, 0}, {0, hour - 59, 1}, {59 * time.Second, 2 * hour, 1}, {time.Minute, 2 * hour, 0}} {
		log := logOf(row{0, 100 * hour, 100 * hour, 1, 1}, row{8 * hour, c.run, c.run, 1, 1})
		pool := &Pool{Schedule: officeSchedule(t, monday, 30, c.early), Cores: 1, Speed: 1}
		if got := run(t, log, 1, FCFS, pool).Borrowed.Disturbed; got != c.disturbed {
			t.Errorf("%+v: %d disturbed", c, got)
		}
	}
}

func TestOnlyWaitingJobsThatFitMove(t *testing.T) {
	log := logOf(row{0, hour, hour, 4, 1}, row{1, 10, 10, 3, 1}, row{2, 10, 10, 2, 1}, row{3, 10, 601, 1, 1},
		row{4, 10, 10, 1, 1}, row{5, 10, 10, 1, 1}, row{9 * hour, 10, 10, 1, 1})
	// The third job is too large only with both its processors. The fifth and
	// sixth fit one after the other.
	log.Jobs[2].MemoryKB, log.Jobs[4].MemoryKB, log.Jobs[5].RequestedMemoryKB = 600, 600, 600
	pool := &Pool{Schedule: officeSchedule(t, monday, 30, 0), Cores: 2, MemoryBytes: 1 << 20, Speed: 1, Longest: 10 * time.Minute}
	result := run(t, log, 4, EASY, pool)
	var moved []int
	for _, o := range result.Outcomes {
		if o.OnDesktop {
			moved = append(moved, o.Job.Number)
		}
	}
	if waits := waitsOf(result); !slices.Equal(moved, []int{5, 6}) || waits[4] != 0 || waits[5] != 9 {
		t.Errorf("jobs %v moved, and the waits are %v", moved, waits)
	}
}

// A job that comes at noon is taken at 18:00 by the log's clock, whatever the
// years, the zones and their daylight saving, and however long after the first.
func TestATraceAndALogMeetByTheLocalClock(t *testing.T) {
	schedule := officeSchedule(t, time.Date(2025, 2, 17, 0, 0, 0, 0, testenv.Zone(t, "America/New_York")), 40, 0)
	start := time.Date(1996, 9, 23, 14, 0, 31, 0, testenv.Zone(t, "Europe/Stockholm"))
	for days := 1; days < 800; days += 11 {
		noon := seconds(time.Date(1996, 9, 23+days, 12, 0, 0, 0, start.Location()).Sub(start))
		log := logOf(row{0, 1e8, 1e8, 1, 1}, row{noon, 60, 60, 1, 1})
		log.Start = start
		if wait := run(t, log, 1, EASY, &Pool{Schedule: schedule, Cores: 1, Speed: 1}).Outcomes[1].Wait; wait != 6*time.Hour {
			t.Errorf("after %d days, the wait is %v", days, wait)
		}
	}
}

func TestALogMeetsItsOwnDaysOrElseItsSeason(t *testing.T) {
	// The schedule runs for 40 weeks from Tuesday 21 January 2025.
	schedule := officeSchedule(t, monday, 300, 0)
	for start, want := range map[string]string{
		"2025-06-11": "2025-06-11", "1997-06-11": "2025-06-11", "2031-03-03": "2025-03-03", "1999-09-01": "2025-09-03",
	} {
		at, _ := time.Parse(time.DateOnly, start)
		into := timeline.LocalAt(at, time.UTC) - newCursor(schedule, at, 0, 1).origin
		if got := schedule.From.Add(duration(int64(into))).Format(time.DateOnly); got != want {
			t.Errorf("%s meets %s, want %s", start, got, want)
		}
	}
}

func TestAScheduleIsWholeWeeksAfterTheWarmUp(t *testing.T) {
	schedule := officeSchedule(t, monday, 30, 0)
	if lent := schedule.LentByHour(); schedule.Weeks != 2 || !schedule.WarmedUp || schedule.From.Sub(monday) < replay.WarmUp ||
		!slices.Equal(lent[8:10], []float64{1, 0}) || !slices.Equal(lent[17:19], []float64{0, 1}) {
		t.Errorf("%d weeks from %v, with %v lent on Monday", schedule.Weeks, schedule.From, lent[:24])
	}
	if short := officeSchedule(t, monday, 10, 0); short.Weeks != 1 || short.WarmedUp {
		t.Errorf("ten days give %d weeks, and WarmedUp is %v", short.Weeks, short.WarmedUp)
	}
	if _, err := NewSchedule(timeline.Trace{testenv.Daily(monday, 5, time.Hour)}, nil, time.UTC); err == nil {
		t.Error("five days made a schedule")
	}
}

// labSchedule lends each machine of a generated room from ten minutes after its
// owner leaves.
func labSchedule(t testing.TB, machines int) *Schedule {
	t.Helper()
	trace, leases := testenv.Lab(machines, 30), map[string]timeline.Spans{}
	for _, m := range trace {
		for i, p := range m.Presences[1:] {
			if span := (timeline.Span{Start: m.Presences[i].End.Add(10 * time.Minute), End: p.Start}); !span.Empty() {
				leases[m.Name] = append(leases[m.Name], span)
			}
		}
	}
	schedule, err := NewSchedule(trace, leases, time.UTC)
	if err != nil {
		t.Fatal(err)
	}
	return schedule
}

func TestAllWorkIsAccountedFor(t *testing.T) {
	schedule := labSchedule(t, 3)
	rapid.Check(t, func(t *rapid.T) {
		pool := &Pool{
			Schedule: schedule, Cores: rapid.IntRange(1, 6).Draw(t, "cores"), Speed: rapid.SampledFrom([]float64{0.3, 1, 2}).Draw(t, "speed"),
			Restart: rapid.Bool().Draw(t, "restart"), RestartAfter: rapid.SampledFrom([]time.Duration{0, 20 * time.Minute}).Draw(t, "restart after"),
		}
		log := logOf(drawRows(t, 6)...)
		log.Start = monday.Add(9 * time.Hour)
		result := run(t, log, 6, rapid.SampledFrom(Policies()).Draw(t, "policy"), pool)
		b, useful, finished := result.Borrowed, 0.0, 0
		for _, o := range result.Outcomes {
			if o.Wait < 0 || o.OnDesktop && o.Size > pool.Cores || heldAt(result, o.Submit+o.Wait) > 6 {
				t.Fatalf("%+v is impossible", o)
			}
			if o.OnDesktop {
				useful += float64(o.Size) * math.Ceil(o.Run.Seconds()/pool.Speed)
				finished++
			}
		}
		if b.CoreTime != useful+b.LostTime || b.Finished != finished || b.Moved != finished+b.Restarted ||
			b.CoreTime > b.BusyTime*float64(pool.Cores) || !pool.Restart && pool.RestartAfter == 0 && b.Restarted > 0 {
			t.Fatalf("%d jobs did %v useful work on desktops, but the totals are %+v", finished, useful, b)
		}
	})
}

// heldAt returns the cluster's processors that are in use at a time.
func heldAt(r *Result, at time.Duration) (procs int) {
	for _, o := range r.Outcomes {
		if !o.OnDesktop && o.Submit+o.Wait <= at && at < o.Submit+o.Turnaround {
			procs += o.Size
		}
	}
	return procs
}

func TestDesktopsThatAreNeverLentChangeNothing(t *testing.T) {
	schedule, err := NewSchedule(testenv.Lab(2, 30), nil, time.UTC)
	if err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		log := logOf(drawRows(t, 6)...)
		alone, with := run(t, log, 6, EASY, nil), run(t, log, 6, EASY, &Pool{Schedule: schedule, Cores: 4, Speed: 1})
		if !slices.Equal(alone.Outcomes, with.Outcomes) {
			t.Fatalf("waits of %v became %v", waitsOf(alone), waitsOf(with))
		}
	})
}
