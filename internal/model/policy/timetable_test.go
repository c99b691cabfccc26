package policy

import (
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"sublet/internal/model/timeline"
	"sublet/test/testenv"
)

func mustOffice(t *testing.T, text string) Office {
	t.Helper()
	var office Office
	if err := office.Set(text); err != nil {
		t.Fatal(err)
	}
	return office
}

// changesOfMind follows a policy through an absence with a lead of ten minutes.
// It returns each time at which it starts to lend (+) or stops (-).
func changesOfMind(t *testing.T, p Policy, from time.Time, length time.Duration) string {
	t.Helper()
	var changes []string
	q := Query{Now: from, IdleSince: from, Lead: 10 * time.Minute}
	for !q.Now.IsZero() && q.Now.Before(from.Add(length)) {
		verdict := p.Decide(q)
		if verdict.Lend != q.Lent {
			changes = append(changes, map[bool]string{true: "+", false: "-"}[verdict.Lend]+q.Now.In(from.Location()).Format("Mon 15:04 MST"))
		}
		if !verdict.Until.IsZero() && !verdict.Until.After(q.Now) {
			t.Fatalf("at %v the verdict stands until %v", q.Now, verdict.Until)
		}
		q.Now, q.Lent = verdict.Until, verdict.Lend
	}
	return strings.Join(changes, ", ")
}

// Each case runs for four days from Friday noon. In New York the clocks go from
// 02:00 to 03:00 on Sunday 9 March 2025, and from 02:00 to 01:00 on 2 November.
func TestTimetableFollowsCasesWorkedOutInFull(t *testing.T) {
	zone := testenv.Zone(t, "America/New_York")
	spring, autumn := time.Date(2025, 3, 7, 12, 0, 0, 0, zone), time.Date(2025, 10, 31, 12, 0, 0, 0, zone)
	for _, c := range []struct {
		office string
		from   time.Time
		want   string
	}{
		{"Mon-Fri 09:00-17:00", spring, "+Fri 17:00 EST, -Mon 08:50 EDT, +Mon 17:00 EDT, -Tue 08:50 EDT"},
		{"Sat 22:00-06:00", spring, "+Fri 12:00 EST, -Sat 21:50 EST, +Sun 06:00 EDT"},
		{"Sun 02:15-02:45", spring, "+Fri 12:00 EST"},
		{"Sun 02:30-04:00", spring, "+Fri 12:00 EST, -Sun 01:50 EST, +Sun 04:00 EDT"},
		{"Sun 01:15-01:30", autumn, "+Fri 12:00 EDT, -Sun 01:05 EDT, +Sun 01:30 EDT, -Sun 01:05 EST, +Sun 01:30 EST"},
		{"Fri-Sun 00:00-24:00", autumn, "+Mon 00:00 EST"},
		{"Mon-Sun 00:05-24:00", autumn, ""},
		{"Mon-Sun 00:00-24:00", autumn, ""},
		{"none", autumn, "+Fri 12:00 EDT"},
	} {
		if got := changesOfMind(t, timetable{mustOffice(t, c.office), zone}, c.from, 4*timeline.Day); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.office, got, c.want)
		}
	}
}

func TestTimetableExplainsItself(t *testing.T) {
	p := timetable{DefaultOffice(), time.UTC}
	for hour, want := range map[int]string{12: "office hours last until 17:00", 18: "office hours start at 09:00 on Monday"} {
		if got := p.Explain(Query{Now: time.Date(2025, 3, 7, hour, 0, 0, 0, time.UTC)}).Because; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestOfficeText(t *testing.T) {
	for text, want := range map[string]string{
		"Mon-Fri 09:00-17:00":       DefaultOffice().String(),
		" monday – FRIDAY, 9 - 17 ": "Mon-Fri 09:00-17:00",
		"Sat-Mon, Wed 22:30-06:00":  "Mon,Wed,Sat-Sun 22:30-06:00",
		"Tues 00:00-00:00":          "Tue 00:00-24:00",
	} {
		if got := mustOffice(t, text).String(); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
	for text, want := range map[string]string{
		"Mon-Fri 9-5":                     "could be morning or afternoon",
		"Mon-Fri 9:00-5:00":               "could be morning or afternoon",
		"Mon-Fri 09:00-24:01":             "not on the clock",
		"Mon-Fry 09:00-17:00":             `"fry" is not a day`,
		"09:00-17:00":                     "write days and 24-hour times",
		"Mon 09:00-12:00 Tue 10:00-11:00": "write days and 24-hour times",
	} {
		if err := new(Office).Set(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestWidenedMovesBothEnds(t *testing.T) {
	for _, c := range []struct {
		office string
		by     time.Duration
		want   string
	}{
		{"Mon-Fri 09:00-17:00", 89*time.Minute + 40*time.Second, "Mon-Fri 07:30-18:30"},
		{"Mon-Fri 09:00-17:00", -239 * time.Minute, "Mon-Fri 12:59-13:01"},
		{"Mon-Fri 09:00-17:00", -4 * time.Hour, "none"},
		{"Mon-Fri 09:00-17:00", 1 << 62, "Mon-Fri 01:00-01:00"},
		{"Mon 01:00-03:00", 2 * time.Hour, "Sun 23:00-05:00"},
		{"Sun 23:00-05:00", -2 * time.Hour, "Mon 01:00-03:00"},
	} {
		if got := mustOffice(t, c.office).Widened(c.by).String(); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestAWiderOfficeNeverLendsMore(t *testing.T) {
	zone := testenv.Zone(t, "America/New_York")
	rapid.Check(t, func(t *rapid.T) {
		minutes := func(least, most int) time.Duration {
			return time.Duration(rapid.IntRange(least, most).Draw(t, "minutes")) * time.Minute
		}
		office := Office{[7]bool(rapid.SliceOfN(rapid.Bool(), 7, 7).Draw(t, "days")), minutes(0, 1439), minutes(1, 1440)}
		by := []time.Duration{minutes(-800, 800), minutes(-800, 800)}
		narrow, wide := timetable{office.Widened(slices.Min(by)), zone}, timetable{office.Widened(slices.Max(by)), zone}
		start := time.Date(2025, 3, 5, 0, 0, 0, 0, zone)
		for q := (Query{Now: start, Lead: time.Minute}); q.Now.Sub(start) < timeline.Week; q.Now = q.Now.Add(37 * time.Minute) {
			if wide.Decide(q).Lend && !narrow.Decide(q).Lend {
				t.Fatalf("at %v", q.Now)
			}
		}
	})
}

func FuzzOffice(f *testing.F) {
	for _, text := range []string{"Mon-Fri 09:00-17:00", "sat-mon,we 22:00-06:00", "none", "Su 0-24", "Mon 09:00-09:00"} {
		f.Add(text, int64(time.Hour))
	}
	f.Fuzz(func(t *testing.T, text string, by int64) {
		var office Office
		if office.Set(text) != nil {
			return
		}
		for _, office := range []Office{office, office.Widened(time.Duration(by))} {
			if again := mustOffice(t, office.String()); again != office {
				t.Fatalf("%#v is written %q, and read as %#v", office, office, again)
			}
		}
	})
}
