package agent

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sublet/internal/model/policy"
	"sublet/internal/model/timeline"
	"sublet/test/testenv"
)

var seedNow = time.Date(2025, 6, 30, 12, 0, 0, 0, time.UTC)

// workdays returns records of stays from 09:00 to 17:00, so many days before seedNow.
func workdays(terminal string, daysAgo ...int) (records testenv.Wtmp) {
	for _, days := range daysAgo {
		start := seedNow.AddDate(0, 0, -days).Add(-3 * time.Hour)
		records.Login(terminal, "someone", start)
		records.Logout(terminal, start.Add(8*time.Hour))
	}
	return records
}

func seedOptions(t *testing.T, records []byte) *Options {
	dir := t.TempDir()
	o := &Options{StateDir: filepath.Join(dir, "state"), SeedFrom: []string{filepath.Join(dir, "wtmp"), filepath.Join(dir, "wtmp.db")}, Policy: policy.Settings{Zone: time.UTC}}
	if err := os.WriteFile(o.SeedFrom[0], records, 0o600); err != nil {
		t.Fatal(err)
	}
	return o
}

// startedWith returns the history that an agent starts with, and what it says.
func startedWith(t *testing.T, o *Options) (past timeline.Machine, said string) {
	o.Notify = func(n Notice) { said += n.Text }
	history, err := o.openHistory(seedNow)
	if err != nil {
		t.Fatal(err)
	}
	defer history.Close()
	if past, err = history.History(seedNow); err != nil {
		t.Fatal(err)
	}
	return past, said
}

func TestASeedHoldsRecentStaysAndNoLogInThatWasLeftOpen(t *testing.T) {
	records := workdays(":0", 100, 30, 29, 28)
	records.Login(":0", "someone", seedNow.AddDate(0, 0, -21))
	records = append(records, workdays("pts/1", 10, -5)...)
	past, said := startedWith(t, seedOptions(t, records))
	if got := past.Presences.Duration(); got != 4*8*time.Hour+time.Minute || !strings.Contains(said, "since 2025-05-31") {
		t.Errorf("the presences last %v, and it said %q", got, said)
	}
	var before timeline.Kind
	var absent time.Duration
	for segment := range past.Segments(timeline.Span{End: seedNow}) {
		if segment.Kind == timeline.Absence {
			absent += segment.Duration()
			if before != timeline.Gap || segment.End.After(seedNow.AddDate(0, 0, -21)) {
				t.Errorf("the absence %v follows a %v", segment.Span, before)
			}
		}
		before = segment.Kind
	}
	if want := 2*16*time.Hour + 7*timeline.Day - 5*time.Hour - 3*time.Minute; absent != want {
		t.Errorf("the absences last %v, want %v", absent, want)
	}
}

func TestWhenAHistoryIsNotSeeded(t *testing.T) {
	usual := workdays("tty2", 4, 3, 2, 1)
	for name, change := range map[string]func(*Options){
		"turned off":        func(o *Options) { o.SeedFrom = nil },
		"no records":        func(o *Options) { o.SeedFrom[0] += ".missing" },
		"only file sensors": func(o *Options) { o.Presence = []string{"file:/a", "file:/b"} },
		"only remote":       func(o *Options) { *o = *seedOptions(t, workdays("pts/0", 4, 3, 2, 1)) },
		"damaged":           func(o *Options) { *o = *seedOptions(t, []byte(strings.Repeat("damaged ", 200))) },
		"forgotten": func(o *Options) {
			past, _ := startedWith(t, o)
			if _, err := forgetHere(o.StateDir); len(past.Presences) != 4 || err != nil {
				t.Errorf("the first start had %v", past.Presences)
			}
		},
	} {
		o := seedOptions(t, usual)
		change(o)
		if past, said := startedWith(t, o); len(past.Presences) > 0 || (said != "") != (name == "damaged") {
			t.Errorf("%s: got %v, and it said %q", name, past.Presences, said)
		}
	}
}
