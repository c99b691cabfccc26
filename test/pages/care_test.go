//go:build linux

package pages

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"sublet/internal/hubapi"
	"sublet/internal/model/lease"
	"sublet/internal/model/timeline"
	"sublet/test/desk"
	"sublet/test/testenv"
)

// lab is a hub in New York whose agents the test speaks for. The room "lab" is shared.
type lab struct {
	*hub
	agents map[string]*hubapi.Client
}

func newLab(t *testing.T, machines ...string) lab {
	d := desk.New(t)
	d.Env = append(d.Env, "TZ=America/New_York")
	l := lab{startHub(d), map[string]*hubapi.Client{}}
	d.Sublet("hub", "room", "lab", "--shared")
	l.report(lease.Lent, machines...)
	return l
}

func (l lab) client(token string) *hubapi.Client {
	client, err := hubapi.NewClient(hubapi.Address{URL: l.url}, strings.TrimSpace(token))
	l.Must(err)
	return client
}

func (l lab) send(machine string, report hubapi.Report) {
	if l.agents[machine] == nil {
		l.agents[machine] = l.client(l.Sublet("hub", "token", "create", "--role", "agent", "--name", machine))
	}
	_, err := l.agents[machine].Report(l.Context(), report)
	l.Must(err)
}

func (l lab) report(state lease.Phase, machines ...string) {
	for _, machine := range machines {
		l.send(machine, hubapi.Report{Status: hubapi.Status{State: state, Engine: "slurm", LastInput: time.Now().Add(-time.Hour)}})
	}
}

func (l lab) reserve(token string, request hubapi.Request) hubapi.Reservation {
	request.Duration = timeline.Seconds(3 * time.Hour)
	made, err := l.client(token).Reserve(l.Context(), request)
	l.Must(err)
	return made
}

func (l lab) expectReservations(want int) {
	l.Helper()
	if len(l.reservations()) != want {
		l.Fatalf("the hub holds %+v, want %d", l.reservations(), want)
	}
}

func (b browser) awaitText(text string) {
	b.Helper()
	b.until("document.body.innerText.includes(%q)", text)
}

// sendTwice posts a form once behind the page's back, as the first of two clicks does on a slow line.
func (b browser) sendTwice(button string) {
	b.Helper()
	b.await(button)
	get(b, chromedp.Evaluate[bool](`(form => fetch(form.action, {method: "POST", body: new URLSearchParams(new FormData(form))}).then(r => r.ok))(
		document.querySelector("`+button+`").form)`, chromedp.EvalAwaitPromise))
	b.click(button)
}

func TestThePagesDoOnlyWhatWasMeant(t *testing.T) {
	tab := newBrowser(t)
	for name, test := range map[string]func(browser, lab){
		"double tap": aDoubleTapBooksOnce, "held key": aHeldKeyAndGoingBackBookNothing, "stale offers": staleOffersAreNotTaken,
		"restart": aRestartKeepsTheProposal, "cancelled": theHolderHearsOfACancelling, "private": aPrivateRoomShowsItsReservations,
		"words": refusalsAreInPlainWords, "timeline": theTimelineTellsADisturbedReturn, "phone": aPhoneShowsTheReadoutAndTheHour,
	} {
		t.Run(name, func(t *testing.T) {
			b, l := browser{t, tab.ctx}, newLab(t, "lab-01", "lab-02", "lab-03", "lab-04")
			b.desktop()
			b.logIn(l.hub, l.user)
			test(b, l)
		})
	}
}

func aDoubleTapBooksOnce(b browser, l lab) {
	b.phone()
	b.open(l.url + "/reserve?count=4&hours=2")
	b.do(chromedp.TapXY(b.point("#confirm", 0.5)))
	// The second tap may land anywhere, so this one lands on the worst place.
	b.do(chromedp.TapXY(b.point(".cancel summary", 0.5)))
	b.awaitText("cannot be undone")
	l.expectReservations(1)
	b.sendTwice(".cancel button")
	b.awaitText("The reservation is cancelled")
}

func aHeldKeyAndGoingBackBookNothing(b browser, l lab) {
	b.tabTo("#week")
	for n := range 20 {
		_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "Enter", Text: "\r", AutoRepeat: new(n > 0)})
		l.Must(err)
		b.await("#confirm")
	}
	b.proposed(l.hub)

	b.open(l.url + "/reserve?count=1&hours=2")
	b.click("#confirm")
	b.await("#done")
	eval[bool](b, "history.back(), true")
	b.click("#confirm")
	b.until(`document.querySelector("#done, [name=another]:invalid")`)
	l.expectReservations(1)
}

func staleOffersAreNotTaken(b browser, l lab) {
	b.open(l.url + "/reserve?count=1&hours=2")
	proposed := b.text(".names li")
	l.reserve(l.admin, hubapi.Request{Machines: []string{proposed}})
	b.click("#confirm")
	b.awaitText(`"` + proposed + `", because somebody else has reserved it`)
	l.expectReservations(1)

	made := l.reserve(l.user, hubapi.Request{Count: 1})
	l.report(lease.Present, made.Machines...)
	b.open(l.url + "/reservations/" + made.ID + "?done=reserved")
	if eval[bool](b, `!!document.getElementById("done")`) {
		b.Error("a broken reservation is announced as made")
	}
	l.reserve(l.admin, hubapi.Request{Machines: []string{b.text(".actions b")}})
	b.click(".actions .primary")
	b.awaitText("That offer no longer stands")
	offered := b.text(".actions b")
	b.sendTwice(".actions .primary")
	b.awaitText("have been replaced")
	if b.text(".names li") != offered {
		b.Errorf("%s was offered, and %s taken", offered, b.text(".names li"))
	}
}

func aRestartKeepsTheProposal(b browser, l lab) {
	b.open(l.url + "/reserve?count=2&hours=5")
	l.process.Signal(syscall.SIGTERM)
	l.process.ExitStatus()
	l.Start("hub", "--listen", strings.TrimPrefix(l.url, "http://")).AwaitPrinted("is at")
	b.click("#confirm")
	b.enterToken(l.user)
	b.awaitText("nothing was done")
	b.click("#confirm")
	b.reserved(l.hub, 2, "", 5)
}

func theHolderHearsOfACancelling(b browser, l lab) {
	made := l.reserve(l.user, hubapi.Request{Count: 1})
	l.Must(l.client(l.admin).Cancel(b.Context(), made.ID))
	for _, page := range []string{"/reservations", "/reservations/" + made.ID} {
		b.open(l.url + page)
		b.awaitText("The administrator an-admin has cancelled it")
	}
}

func aPrivateRoomShowsItsReservations(b browser, l lab) {
	first := time.Now().Add(-20 * timeline.Day)
	for _, name := range []string{"office-1", "office-2", "office-3", "office-4", "office-5"} {
		record := timeline.Record{Presences: testenv.Daily(first, 1, time.Hour).Presences, Watched: timeline.Spans{{Start: first, End: time.Now()}}}
		l.send(name, hubapi.Report{Status: hubapi.Status{State: lease.Lent, Engine: "slurm"}, History: &timeline.Extract{From: first, Record: record}})
	}
	office := hubapi.Needs{Room: "office"}
	l.reserve(l.user, hubapi.Request{Count: 2, Needs: office})
	l.reserve(l.admin, hubapi.Request{Count: 3, Needs: office})
	b.open(l.url)
	b.await(`.mean .own[data-machines="2"]`)
	if run := b.text(".mean .run"); run != "0 h" && run != "–" {
		b.Errorf("a room that is all booked has a free run of %s", run)
	}
}

func refusalsAreInPlainWords(b browser, l lab) {
	l.reserve(l.user, hubapi.Request{Machines: []string{"lab-01"}})
	for query, want := range map[string]string{
		"machine=lab-01&hours=1":                  "you hold it then already",
		"count=4&hours=720&earliest=on":           "2,880 machine-hours",
		"count=1&hours=99&earliest=on&chance=100": time.Now().In(testenv.Zone(b, "America/New_York")).Format(" MST."),
		"count=1&hours=1&start=2020-12-28T10:00":  "Mon 28 Dec 2020 10:00 EST",
	} {
		b.open(l.url + "/reserve?" + query)
		l.Expect(b.text(".notice.bad"), want)
	}
	l.Expect(b.text("#request small"), "America/New_York")
}

func theTimelineTellsADisturbedReturn(b browser, l lab) {
	at := func(minutes float64) time.Time {
		return time.Now().Truncate(time.Hour).Add(-3*timeline.Day + time.Duration(minutes*float64(time.Minute)))
	}
	record := timeline.Record{
		Presences: timeline.Spans{{Start: at(60), End: at(70)}, {Start: at(200), End: at(210)}},
		Lent:      timeline.Spans{{Start: at(0), End: at(58.5)}, {Start: at(100), End: at(200)}},
	}
	status := hubapi.Status{State: lease.Lent, GuestRunning: true, Stopping: true}
	l.send("lab-03", hubapi.Report{Status: status, History: &timeline.Extract{From: at(0), Record: record}})
	b.logIn(l.hub, l.admin)
	b.open(l.url + "/machine?name=Lab-3")
	l.Expect(b.text("circle.disturbed title"), "disturbed. The guest stopped at the return itself")
	l.Expect(b.text("#returns tr:last-child:has(td)"), "not disturbed", "1 min 30 s before")
	l.Expect(b.text(".facts"), "Guestunknown")
	// The days since its last word are there, as unknown.
	b.await(".past tr:last-child .gap path")
	b.open(l.url + "/machine?name=lab-03&day=" + at(-7*24*60).Format(time.DateOnly))
	b.awaitText("holds no presence")
	b.open(l.url + "/machine?name=lab")
	b.awaitText("4 machines with a name like that")
}

func aPhoneShowsTheReadoutAndTheHour(b browser, l lab) {
	for room := range 30 {
		l.report(lease.Lent, "lab-more"+string(rune('A'+room)))
	}
	b.do(chromedp.EmulateViewport(390, 720, chromedp.EmulateMobile, chromedp.EmulateTouch))
	b.open(l.url + "/?sort=" + time.Now().Add(50*time.Hour).UTC().Format(time.RFC3339))
	b.await("#week.live")
	b.until(`(x => x > 100 && x < 160)(document.querySelector(".hours .sorted").getBoundingClientRect().left)`)
	b.do(chromedp.TapXY(b.cell(0, 53)))
	b.until(`(e => e.textContent.includes("chance of use") && e.getBoundingClientRect().bottom <= innerHeight + 1)(document.getElementById("readout"))`)
}
