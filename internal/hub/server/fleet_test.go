package server

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"sublet/internal/hub"
	"sublet/internal/hubapi"
	"sublet/internal/model/lease"
	"sublet/internal/model/timeline"
	"sublet/test/testenv"
)

func TestTheFleetSumsUpAndSaysWhoNeedsAttention(t *testing.T) {
	r := newRig(t)
	r.report("silent", hubapi.Status{State: lease.Lent})
	r.pass(4 * timeline.Day)
	harvest := hubapi.Harvest{Lent: hours(3), Returns: 10, Predicted: 8, Restore: timeline.Seconds(2 * time.Second)}
	r.report("well", hubapi.Status{State: lease.Lent, GuestRunning: true, Harvest: harvest, Clock: r.now()})
	r.report("blind", hubapi.Status{State: lease.Unknown, Harvest: harvest})
	r.report("late", hubapi.Status{State: lease.Away, Clock: r.now().Add(-time.Hour), Warnings: []string{"engine-refused"}})
	secret := r.token(hubapi.Admin, "root")
	fleet := get[hubapi.Fleet](r, r.clientWith(secret), "/fleet")
	if fleet.LentHours != 6 || fleet.Predicted != 16 || fleet.Disturbed != 4 || fleet.Restores.Median != harvest.Restore || len(fleet.Lent) != 1 || fleet.Troubled != 3 {
		t.Errorf("%s", asJSON(fleet))
	}
	for _, want := range []string{"cannot tell whether", "batch system has not done", "differs from the hub's by 1 h. Turn on", "silent for 4 days. Check"} {
		if text := fmt.Sprint(fleet.Attention); !strings.Contains(text, want) {
			t.Errorf("%q is not in %s", want, text)
		}
	}
	_, metrics := r.send(secret, http.MethodGet, "/metrics", "")
	for _, want := range []string{`sublet_machines{state="lent"} 1`, "sublet_lent_seconds 21600", `sublet_hub_request_seconds_count{route="POST /api/v1/report",status="200"} 4`} {
		if !strings.Contains(metrics, want) {
			t.Errorf("%q is not in the metrics", want)
		}
	}
}

func TestTheGridSortsByTheLongestFreeRun(t *testing.T) {
	r := newRig(t)
	var trace timeline.Trace
	for name, hour := range map[string]int{"lab-early": 6, "lab-late": 14, "lab-noon": 11, "lab-reserved": 14} {
		machine := testenv.Daily(time.Date(2024, 12, 9, hour, 0, 0, 0, time.UTC), 57, 2*time.Hour)
		machine.Name = name
		trace = append(trace, machine)
	}
	r.importTrace(trace)
	admin, midnight := r.client(hubapi.Admin, "root"), monday.Add(6*time.Hour)
	r.reserve(admin, hubapi.Request{Machines: []string{"lab-reserved"}, Start: midnight.Add(90 * time.Minute), Duration: hours(1)})
	grid := get[hubapi.Grid](r, admin, "/grid?sort_by="+midnight.Format(time.RFC3339))
	var order []string
	for _, row := range grid.Rows {
		order = append(order, row.Name)
	}
	if got := strings.Join(order, " "); got != "lab-late lab-noon lab-early lab-reserved" || !grid.Start.Equal(monday) {
		t.Fatalf("%s, from %v", got, grid.Start)
	}
	if late, last := grid.Rows[0], grid.Rows[3]; late.Busy[6+14] < 0.5 || late.HitRatio < 0.9 || last.FreeRun != 1 || asJSON(last.Booked) != `[{"from":7,"to":9,"own":true}]` {
		t.Errorf("%s\n%s", asJSON(late), asJSON(last))
	}
}

func TestATraceThatEndedYearsAgoStillFillsTheGrid(t *testing.T) {
	r := newRig(t)
	r.pass(150 * timeline.Week)
	r.importTrace(testenv.Lab(5, 56))
	row := get[hubapi.Grid](r, r.client(hubapi.Admin, "root"), "/grid").Rows[0]
	if night, day := row.Busy[6], row.Busy[18]; night > 0.1 || day < 0.25 || row.Hours == 0 || row.Usage == 0 || row.HitRatio < 0.5 {
		t.Errorf("%s", asJSON(row))
	}
}

func TestANewMachineGetsItsRoomsHeadStartUntilTheRoomForgets(t *testing.T) {
	r := newRig(t)
	r.importTrace(testenv.Lab(6, 29))
	r.lent("lab-new")
	stop := r.run()
	testenv.Eventually(t, "a head start", func() bool {
		r.pass(time.Second)
		return !r.report("lab-new", hubapi.Status{State: lease.Away}).HeadStart.IsZero()
	})
	stop()
	headStart, err := r.agents["lab-new"].HeadStart(t.Context())
	r.must(err)
	r.must(headStart.Check())

	r.must(r.client(hubapi.Agent, "lab-m0000").Forget(t.Context(), time.Time{}))
	_, err = r.agents["lab-new"].HeadStart(t.Context())
	r.refused(err, http.StatusNotFound, "head start")
	admin := r.client(hubapi.Admin, "root")
	if gone, kept := get[hubapi.History](r, admin, "/machines/lab-m0000/history"), get[hubapi.History](r, admin, "/machines/lab-m0001/history"); len(gone.Presences) > 0 || len(kept.Presences) == 0 {
		t.Errorf("%d presences of the machine that forgot, and %d of its neighbour", len(gone.Presences), len(kept.Presences))
	}
}

func TestAnyNameStaysAName(t *testing.T) {
	r := newRig(t)
	admin := r.client(hubapi.Admin, "root")
	for _, name := range []string{"<script>", "=cmd()", "a/b?c#d", "x'; DROP TABLE machines; --", "$(reboot)", "größe 1"} {
		r.report(name, hubapi.Status{State: lease.Lent, Engine: "slurm"})
		if got := get[hubapi.History](r, admin, "/machines/"+url.PathEscape(name)+"/history"); got.Machine.Name != name {
			t.Errorf("%q came back as %q", name, got.Machine.Name)
		}
		if got := r.reserve(admin, hubapi.Request{Machines: []string{name}, Duration: hours(1)}); got.Machines[0] != name || len(got.Submit) > 0 {
			t.Errorf("%q: %+v", name, got)
		}
	}
}

// FuzzBodies sends any body to each route that takes one. The hub must never blame itself.
func FuzzBodies(f *testing.F) {
	f.Add(`{"count": 1, "start": "2025-02-04T00:00:00Z", "duration_s": 60, "earliest": true, "min_chance": 0.5}`)
	f.Add(`{"machine": "m", "secret": "sublet_agent_abcdefghijklmnopqrstuvwxyz"}`)
	f.Add(`{"status": {"state": "lent", "zone": "Europe/Lisbon", "last_input": "2025-02-03T10:00:00Z", "lent_s": 5}, "history": {"from": "2025-02-03T00:00:00Z", "begins": true,
		"presences": [{"start": "2025-02-03T09:00:00Z", "end": "2025-02-03T10:00:00Z"}]}}`)
	f.Add(`{"jobs": 5, "length_s": 600, "by": "2025-02-05T00:00:00Z", "cores": 2, "needs": {"room": "lab"}}`)
	dir, now := f.TempDir(), monday
	h, err := hub.Open(hub.Options{StateDir: dir, Now: func() time.Time { return now }})
	if err != nil {
		f.Fatal(err)
	}
	defer h.Close()
	tokens, err := h.Admin(hub.Caller{Role: hubapi.Admin})
	if err != nil {
		f.Fatal(err)
	}
	type call struct{ method, path, secret string }
	issue := func(role hubapi.Role) string {
		secret, _ := tokens.Issue(hub.Grant{Role: role, Name: "lab-1", Life: 50 * 365 * timeline.Day})
		return secret
	}
	admin, handler := issue(hubapi.Admin), Handler(h, false)
	calls := []call{
		{"POST", "/enrol", issue(hubapi.Enrol)}, {"POST", "/report", issue(hubapi.Agent)}, {"POST", "/reservations", admin}, {"POST", "/placements", admin},
		{"GET", "/grid", admin}, {"GET", "/fleet", admin}, {"GET", "/machines/lab-1/history", admin},
	}
	f.Fuzz(func(t *testing.T, body string) {
		now = now.Add(time.Second)
		for _, c := range calls {
			request, answer := httptest.NewRequest(c.method, "/api/v1"+c.path, strings.NewReader(body)), httptest.NewRecorder()
			request.Header.Set("Authorization", "Bearer "+c.secret)
			handler.ServeHTTP(answer, request)
			if answer.Code >= 500 || answer.Code == http.StatusUnauthorized || answer.Body.Len() > 0 && !json.Valid(answer.Body.Bytes()) {
				t.Errorf("%s: %d %s", c.path, answer.Code, answer.Body)
			}
		}
	})
}
