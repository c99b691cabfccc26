package slurm

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

const someJobs = `7|7|RUNNING|4294901753|1|10:00|2026-01-05T09:00:00|ada|(null)|None
8|8_2|SUSPENDED|0|1|1-02:03:04|2026-01-05T09:00:00|ada|class|None
10|9+1|PENDING|5|1|UNLIMITED|2026-01-05T09:00:00|bo|(null)|ReqNodeNotAvail, May be reserved for other job
`

func TestQueueNamesEachJobAsTheToolsNeedIt(t *testing.T) {
	at := time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC)
	want := []job{
		{id: "7", name: "7", state: "RUNNING", reason: "None", limit: 10 * time.Minute, submitted: at, user: "ada"},
		{id: "8", name: "8_2", state: "SUSPENDED", reason: "None", held: true, limit: 26*time.Hour + 184*time.Second, submitted: at, user: "ada", reservation: "class"},
		{id: "10", name: "9", state: "PENDING", reason: "ReqNodeNotAvail, May be reserved for other job", multiNode: true, limit: noLimit, submitted: at, user: "bo"},
	}
	if jobs, err := parseQueue(someJobs); err != nil || !slices.Equal(jobs, want) {
		t.Errorf("got %+v, %v", jobs, err)
	}
}

func TestGraceTimeIsNeverShorterThanSlurmstepds(t *testing.T) {
	for parameters, seconds := range map[string]float64{
		"(null)": 2, "suspend_grace_time=30": 30, "strict_order,SUSPEND_GRACE_TIME=7": 7,
		"suspend_grace_time=0,strict_order": 2, "suspend_grace_time=-1": 2, "suspend_grace_time=99999999999": 2,
	} {
		if got := graceTime(parseConfig("PreemptParameters       = " + parameters + "\n")); got.Seconds() != seconds {
			t.Errorf("%s: %v", parameters, got)
		}
	}
}

func FuzzToolOutput(f *testing.F) {
	f.Add(someJobs)
	f.Add("ReservationName=a StartTime=2026-01-05T09:00:00 Comment=x ReservationName=b\n")
	f.Add("65535-65535:65535:65535")
	f.Fuzz(func(t *testing.T, text string) {
		jobs, _ := parseQueue(text)
		if slices.ContainsFunc(jobs, func(j job) bool { return !jobID.MatchString(j.id) }) {
			t.Errorf("took %+v for jobs", jobs)
		}
		if limit := parseLimit(text); limit < 0 || limit > noLimit {
			t.Errorf("read a limit of %v", limit)
		}
		if lines := strings.Count(text, "\n") + 1; len(parseRecords(text)) > lines || len(parseConfig(text)) > lines {
			t.Error("found more records than lines")
		}
	})
}

func TestJobWithNoLimitGivesWayToALongOneForADay(t *testing.T) {
	now := time.Now()
	fresh, old := job{name: "1", limit: noLimit, submitted: now}, job{name: "2", limit: noLimit, submitted: now.Add(-25 * time.Hour)}
	for want, pending := range map[string][]job{
		"1":   {fresh, {limit: 10 * time.Minute}, {limit: 2 * time.Hour, held: true}},
		"2":   {fresh, old, {limit: 2 * time.Hour}},
		"1 2": {fresh, old, {name: "3", limit: noLimit, reason: "Dependency"}},
	} {
		if due := names(dueUnlimited(pending, now, now.Add(time.Hour))); strings.Join(due, " ") != want {
			t.Errorf("%v are due, not %s", due, want)
		}
	}
}

func TestJournalThatCannotBeReadNamesItselfAndTheRemedy(t *testing.T) {
	path := filepath.Join(t.TempDir(), "desk01.json")
	for text, want := range map[string]string{`{"version":2}`: "has version 2", `{"ver`: "is damaged", `{"version":1,"suspended_jobs":3}`: "is damaged"} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := readJournal(path); err == nil || !strings.Contains(err.Error(), path+" "+want) || !strings.Contains(err.Error(), "remove the file") {
			t.Errorf("%s: %v", text, err)
		}
	}
}
