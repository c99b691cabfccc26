package web

import (
	"cmp"
	"fmt"
	"html"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"sublet/internal/hub"
	"sublet/internal/hubapi"
	"sublet/internal/model/lease"
	"sublet/internal/model/timeline"
	"sublet/test/testenv"
)

// all returns the first group of each match in the page, as a browser reads it.
func (r reply) all(pattern string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(r.Body.String(), -1) {
		found = append(found, html.UnescapeString(match[1]))
	}
	return found
}

// confirmation returns the fields of the form that books a proposal.
func (r reply) confirmation() url.Values {
	form := url.Values{}
	_, text, _ := strings.Cut(r.Body.String(), `action="/reservations"`)
	text, _, _ = strings.Cut(text, "</form>")
	for _, field := range regexp.MustCompile(`name="(\w+)" value="([^"]*)"`).FindAllStringSubmatch(text, -1) {
		form.Add(field[1], html.UnescapeString(field[2]))
	}
	return form
}

func (l *lab) report(machine string, status hubapi.Status) {
	status.Engine = cmp.Or(status.Engine, "hooks")
	_, err := l.hub.Report(hub.Caller{Role: hubapi.Agent, Name: machine}, hubapi.Report{Instance: "test", Status: status})
	l.must(err)
}

func TestOddNamesStayTextAndTheirLinksWork(t *testing.T) {
	trace, names := testenv.Lab(5, 14), []string{`"><img src=x>`, "<script>", "=cmd()", "a/b?c", "x&y=#%41 +"}
	for i, name := range names {
		trace[i].Name = name
	}
	admin := newLab(t, trace, func(string) string { return "<b>&room" }, false).as(hubapi.Admin)
	for _, name := range names {
		admin.report(name, hubapi.Status{State: lease.Lent})
	}
	admin.report("<script>", hubapi.Status{State: lease.Lent, Reason: "`<script>`", Warnings: []string{"<script>"}})
	week := admin.get("/").expect(200)
	links := week.all(`href="(/machine[^"]*)"`)
	if len(links) != len(names) {
		t.Fatalf("the links are %q", links)
	}
	pages := []reply{week, admin.get("/fleet").expect(200)}
	for i, address := range links {
		page := admin.get(address).expect(200)
		pages = append(pages, page)
		if page.all(`<h1>(.*)</h1>`)[0] != names[i] {
			t.Errorf("%s is not the page of %s", address, names[i])
		}
	}
	proposal := admin.get(link("/reserve", url.Values{"machine": names, "hours": {"1"}})).expect(200)
	pages = append(pages, proposal, admin.get(pages[1].all(`href="(/\?room[^"]*)"`)[0]).expect(200),
		admin.get(admin.post("/reservations", proposal.confirmation()).expect(done).location()).expect(200, "5 machines"),
		admin.get("/machine?name=%3Cb%3E%26q").expect(404))
	for _, page := range pages {
		page.lacks("<script>", "<img src=x", "<b>&", "ZgotmplZ")
	}
}

func TestTheFormBooksWhatItProposed(t *testing.T) {
	user := smallLab(t).as(hubapi.User)
	proposal := user.get("/reserve?count=5&hours=4&start=2025-02-04T10:00&earliest=on&chance=60&room=lab").expect(200)
	when := proposal.all(`<p class="lead">(.* to .*), UTC</p>`)
	if open, _ := user.hub.CountReservations(); open > 0 || len(when) != 1 || strings.HasPrefix(when[0], "Tue 4 Feb 2025 10:00") {
		t.Fatalf("%d reservations, and the busy morning gave %q", open, when)
	}
	user.get(user.post("/reservations", proposal.confirmation()).location()).expect(200, "5 machines for 4 h", when[0], "upcoming")
	user.get("/").expect(200, `<rect class="own" x=`)
	user.as(hubapi.Admin).get("/").expect(200, `fill="url(#hatch)" x=`).lacks(`<rect class="own" x=`)
	again := proposal.confirmation()
	again.Set("another", "on")
	user.as(hubapi.User).post("/reservations", again).expect(409, "Too few machines", `name="hours" min="0.01" max="720" step="any" value="4"`)
}

func TestADoubleClickReservesOnce(t *testing.T) {
	user := smallLab(t).as(hubapi.User)
	for want := 1; want <= 2; want++ {
		form := user.get("/reserve?count=1&hours=1").confirmation()
		form.Set("another", "on")
		first, second := user.post("/reservations", form).expect(done), user.post("/reservations", form).expect(done)
		if open, _ := user.hub.CountReservations(); open != want || first.location() != second.location() {
			t.Errorf("%d proposals made %d reservations", want, open)
		}
	}
}

func TestADragFromThisHourStartsNowAndKeepsItsEnd(t *testing.T) {
	user := smallLab(t).as(hubapi.User)
	proposal := user.get("/reserve?machine=lab-m0002&start=2025-02-03T18:00:00Z&end=2025-02-03T21:00:00.000Z").expect(200, "18:30 to 21:00")
	user.now = user.now.Add(10 * time.Minute)
	user.get(user.post("/reservations", proposal.confirmation()).location()).expect(200, "18:40 to 21:00", "lab-m0002")
}

func TestABrokenReservationOffersItsReplacement(t *testing.T) {
	user := smallLab(t).as(hubapi.User)
	user.report("lab-m0000", hubapi.Status{State: lease.Lent, Engine: "slurm"})
	page := user.post("/reservations", url.Values{"machine": {"lab-m0000"}, "hours": {"2"}}).location()
	user.get(page).expect(200, "active", "To submit with slurm")
	user.report("lab-m0000", hubapi.Status{State: lease.Present})
	user.report("lab-m0001", hubapi.Status{State: lease.Lent})
	broken := user.get("/reservations").expect(200, "broken", "its owner came back")
	user.get(user.post(broken.all(`action="([^"]*replace)"`)[0], nil).location()).expect(200, "have been replaced").lacks("lab-m0000")
}

func TestBadInputIsExplained(t *testing.T) {
	admin := smallLab(t).as(hubapi.Admin)
	for address, want := range map[string]string{
		"/reserve?count=x&hours=1": "number of machines must be", "/reserve?count=1.5&hours=1": "whole number", "/reserve?count=1&hours=NaN": "hours must be",
		"/reserve?count=1&hours=1&start=soon": "start must be a time", "/reserve?count=1&hours=1&room=attic": "no room",
		"/reserve?count=1&end=2025-02-03T18:00:00Z": "have passed", "/?sort=noon": "sort must be a time", "/?sort=2026-01-01T00:00:00Z": "coming week",
		"/?page=0": "count from 1", "/machine?name=lab-m0001&until=9999-01-01T00:00:00Z": "between the years",
	} {
		admin.get(address).expect(422, want)
	}
	_, err := requestIn(url.Values{"start": {"2025-03-09T02:30"}}, testenv.Zone(t, "America/New_York"), admin.now)
	if err == nil || !strings.Contains(err.Error(), "skipped") {
		t.Errorf("an hour that the clocks skip gives %v", err)
	}
}

func FuzzRequest(f *testing.F) {
	f.Add("count=2&hours=1.5&start=2025-02-04T10:00&chance=80&memory=7.5&cores=4&gpus=1&next=/fleet")
	f.Add("machine=a&start=2025-02-03T18:00:00Z&end=9999-02-03T21:00:00Z&next=//a")
	f.Fuzz(func(t *testing.T, query string) {
		form, _ := url.ParseQuery(query)
		r, err := requestIn(form, time.UTC, time.Unix(1e9, 0))
		if err == nil && (r.Count < 0 || r.MemoryBytes < 0 || r.MinChance < 0 || r.MinChance > 1) || err != nil && hubapi.StatusOf(err) != 422 {
			t.Errorf("%+v, %v", r, err)
		}
		if to := link(ownPage(form.Get("next"))); to[0] != '/' || strings.HasPrefix(to, "//") || strings.Contains(to, `\`) {
			t.Errorf("logging in leads to %q", to)
		}
	})
}

func TestRowsComeInPages(t *testing.T) {
	user := newLab(t, testenv.Lab(rowsPerPage+5, 2), timeline.Room, false).as(hubapi.User)
	first := user.get("/?room=lab").expect(200, "1 to 100 of 105")
	next := first.all(`rel="next" href="([^"]*)"`)
	if len(first.all(`data-machine="([^"]*)"`)) != rowsPerPage || len(next) != 1 || !strings.Contains(next[0], "room=lab") {
		t.Fatalf("the next page is %q", next)
	}
	user.get(next[0]).expect(200, "101 to 105 of 105", "lab-m0104").lacks("lab-m0099", `rel="next"`)
	user.get("/?page=9").expect(200, "101 to 105 of 105")
}

func TestARowIsDrawnAsOnePathForEachShade(t *testing.T) {
	row := draw(hubapi.Row{Busy: []float32{0, 0.04, 0.2, 1, 0.01}})
	if want := [...]string{"M0 0H2V1H0zM4 0H5V1H4z", "", "M2 0H3V1H2z", "", "M3 0H4V1H3z"}; row.Shades != want || row.Percents != "0 4 20 100 1" {
		t.Errorf("%q, %q", row.Shades, row.Percents)
	}
}

func TestChartsFollowTheLocalClockWhenItChanges(t *testing.T) {
	zone := testenv.Zone(t, "America/New_York")
	at := func(day, hour int) time.Time { return time.Date(2025, 3, day, hour, 0, 0, 0, zone) }
	var week weekPage
	week.layOut(at(8, 0), time.Time{})
	if !strings.HasPrefix(week.Midnights, "M0 0v1M24 0v1M47 0v1") || week.Hours[26].Label != "Sun 9 Mar 03:00" {
		t.Errorf("%s, %+v", week.Midnights, week.Hours[26])
	}
	drawn := laneOf(timeline.Spans{{Start: at(9, 12), End: at(10, 1)}}, timeline.Span{Start: at(9, 0), End: at(10, 0)})
	if drawn.Path != "M720 0H1440V1H720z" || time.Duration(drawn.Total) != 12*time.Hour {
		t.Errorf("%+v", drawn)
	}
}

// BenchmarkWeek times the sorted week as an admin sees it, in rooms of 40. With
// "stale", every forecast must be made again first, as happens twice a minute.
func BenchmarkWeek(b *testing.B) {
	for _, machines := range []int{100, 2000} {
		trace, rooms := testenv.Lab(machines, 28), map[string]string{}
		for i, m := range trace {
			rooms[m.Name] = fmt.Sprint("room", i/40)
		}
		l := newLab(b, trace, func(name string) string { return rooms[name] }, false)
		for _, pace := range []struct {
			name string
			step time.Duration
		}{{"fresh", 10 * time.Millisecond}, {"stale", hubapi.ReportEvery}} {
			b.Run(fmt.Sprintf("%d/%s", machines, pace.name), func(b *testing.B) {
				admin := l.as(hubapi.Admin)
				admin.TB = b
				page := admin.get("/")
				for b.Loop() {
					l.now = l.now.Add(pace.step)
					page = admin.get("/?sort=" + stamp(l.now.Add(timeline.Day))).expect(200)
				}
				b.ReportMetric(float64(page.Body.Len())/1000, "kB")
				b.ReportMetric(float64(len(page.all(`<([a-z])`))), "elements")
			})
		}
	}
}

func TestAShortDaysHeadingKeepsClearOfTheNext(t *testing.T) {
	for hour, want := range map[int]string{9: "Mon 3", 15: "Mon", 16: "Tue 4"} {
		var week weekPage
		week.layOut(time.Date(2025, 2, 3, hour, 0, 0, 0, time.UTC), time.Time{})
		if week.Days[0].Label != want {
			t.Errorf("from %d:00, the first heading is %q", hour, week.Days[0].Label)
		}
	}
}

func TestTheFleetRoundsNothingToAllAndLinksToTheRest(t *testing.T) {
	admin := newLab(t, nil, timeline.Room, false).as(hubapi.Admin)
	for n := range lentShown + 31 {
		admin.report(fmt.Sprintf("lab-%03d", n), hubapi.Status{State: lease.Lent, GuestRunning: true})
	}
	admin.report("lab-old", hubapi.Status{State: lease.Away, Harvest: hubapi.Harvest{Lent: 1e9, Returns: 10044, Predicted: 10002}})
	first := admin.get("/fleet").expect(200, "99.5%", "Show the other 31")
	first.lacks("lab-150")
	admin.get(first.all(`href="([^"#]*)#lent"`)[0]).expect(200, "lab-150")
}
