//go:build linux

package pages

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"sublet/internal/format/presence"
	"sublet/internal/hubapi"
	"sublet/internal/model/timeline"
	"sublet/test/desk"
	"sublet/test/testenv"
)

var (
	// The flag is not called -trace, which go test takes as a file of its own to overwrite.
	traceFile = flag.String("import", "", "import this trace, by its absolute path, in place of a generated one")
	gapsFile  = flag.String("gaps", "", "the trace's gaps")
	traceZone = flag.String("tz", "UTC", "the trace's time zone")
)

func importedHub(t *testing.T) *hub {
	d, path := desk.New(t), *traceFile
	if path == "" {
		spans := map[string]timeline.Spans{}
		for _, machine := range testenv.Lab(12, 35) {
			spans[machine.Name] = machine.Presences
		}
		path = filepath.Join(d.Dir, "generated.csv")
		file, err := os.Create(path)
		d.Must(err, presence.WriteSpans(file, spans, time.UTC), file.Close())
	}
	t.Log(d.Sublet("hub", "import", path, "--gaps", *gapsFile, "--tz", *traceZone))
	return startHub(d)
}

// sortedColumn waits for the rows to be sorted by an hour, and returns its column.
// That moves whenever the clock strikes.
func (b browser) sortedColumn(at string) int {
	b.Helper()
	b.until(`document.querySelector("#week.live .hours .sorted").dataset.at == %q`, at)
	runs := eval[[]int](b, `[...document.querySelectorAll(".run")].map(cell => -parseInt(cell.textContent))`)
	if len(runs) < 3 || !slices.IsSorted(runs) {
		b.Fatalf("the longest free runs are not first: %v", runs)
	}
	return eval[int](b, `[...document.querySelectorAll(".hours a")].findIndex(a => a.matches(".sorted"))`)
}

func (b browser) hourAt(column int) string {
	b.Helper()
	b.await("#week.live")
	return eval[string](b, `document.querySelectorAll(".hours a")[%d].dataset.at`, column)
}

func (b browser) topRows(n int) []string {
	names := eval[[]string](b, `[...document.querySelectorAll("[data-machine]")].map(row => row.dataset.machine)`)
	return slices.Sorted(slices.Values(names[:n]))
}

// proposed waits for the chance, and checks that showing it has reserved nothing.
func (b browser) proposed(h *hub) {
	b.Helper()
	if chance := b.text("#chance"); !strings.HasSuffix(chance, "%") || len(h.reservations()) > 0 {
		b.Fatalf("the chance is %q, and the hub holds %+v", chance, h.reservations())
	}
}

// reserved returns the hub's one reservation, which must have that size and time.
func (b browser) reserved(h *hub, count int, start string, hours float64) hubapi.Reservation {
	b.Helper()
	b.await("#done ~ .reservation")
	list := h.reservations()
	if len(list) != 1 || list[0].Count != count || list[0].End.Sub(list[0].Start).Hours() != hours || start != "" && list[0].Start.Format(time.RFC3339) != start {
		b.Fatalf("want %d machines for %g hours from %q, and the hub holds %+v", count, hours, start, list)
	}
	return list[0]
}

func (b browser) cancelled(h *hub) {
	b.Helper()
	b.await("#done ~ .empty")
	if len(h.reservations()) > 0 {
		b.Fatalf("the hub still holds %+v", h.reservations())
	}
}

func TestReservingInABrowser(t *testing.T) {
	tab, h := newBrowser(t), importedHub(t)
	for _, way := range []struct {
		name, token string
		test        func(browser, *hub)
	}{{"mouse", h.admin, byMouse}, {"keyboard", h.admin, byKeyboard}, {"room", h.user, fromARoomsMean}, {"form", h.user, byTheForm}, {"touch", h.admin, byTouch}} {
		passed := t.Run(way.name, func(t *testing.T) {
			b := browser{t, tab.ctx}
			b.logIn(h, way.token)
			way.test(b, h)
		})
		if !passed {
			return
		}
	}
}

func byMouse(b browser, h *hub) {
	at := b.hourAt(30)
	b.click(".hours a:nth-child(31)")
	column, names := b.sortedColumn(at), b.topRows(3)
	b.drag(2, column+3, 0, column)
	b.proposed(h)
	b.shoot("dragged")
	b.click("#confirm")
	if r := b.reserved(h, 3, at, 4); !slices.Equal(r.Machines, names) {
		b.Errorf("dragged over %v, and got %v", names, r.Machines)
	}
	b.open(h.url + "/reservations")
	b.click(".cancel summary")
	b.click(".cancel button")
	b.cancelled(h)
}

func byKeyboard(b browser, h *hub) {
	at := b.hourAt(26)
	b.tabTo("#week")
	b.keys(kb.PageDown + kb.ArrowRight + kb.ArrowRight)
	if said := b.text("#readout"); !strings.Contains(said, "% chance of use") {
		b.Errorf("the cell is read out as %q", said)
	}
	b.keys("s")
	b.sortedColumn(at)
	names := b.topRows(2)
	b.keys(kb.ArrowDown+kb.ArrowRight+kb.ArrowRight, chromedp.ModifierShift)
	b.keys(kb.Enter)
	b.proposed(h)
	b.keys(kb.Enter)
	if r := b.reserved(h, 2, at, 3); !slices.Equal(r.Machines, names) {
		b.Errorf("selected %v, and got %v", names, r.Machines)
	}
	b.tabTo(".cancel summary")
	b.keys(kb.Enter + kb.Tab + kb.Enter)
	b.cancelled(h)
}

func fromARoomsMean(b browser, h *hub) {
	at := b.hourAt(40)
	if eval[bool](b, `!!document.querySelector("[data-machine]")`) {
		b.Fatal("a user sees a machine of a private room")
	}
	b.drag(0, 40, 0, 41)
	b.proposed(h)
	b.tabTo(".recount [name=count]")
	b.keys("3" + kb.Enter)
	b.until(`document.getElementById("confirm").textContent == "Reserve 3 machines"`)
	b.click("#confirm")
	b.reserved(h, 3, at, 2)
	b.click(".cancel summary")
	b.click(".cancel button")
	b.cancelled(h)
}

func byTheForm(b browser, h *hub) {
	b.click(`nav [href="/reserve"]`)
	b.tabTo("#request [name=count]")
	if eval[int](b, "document.scripts.length") > 0 {
		b.Error("the form has a script")
	}
	b.keys("2" + kb.Tab + "5" + kb.Enter)
	b.proposed(h)
	b.click("#confirm")
	b.reserved(h, 2, "", 5)
	b.click(".cancel summary")
	b.click(".cancel button")
	b.cancelled(h)
}

func byTouch(b browser, h *hub) {
	b.phone()
	b.open(h.url)
	at := b.hourAt(3)
	b.do(chromedp.TapXY(b.cell(0, 3)))
	b.until(`document.getElementById("readout").textContent.includes("opposite corner")`)
	b.do(chromedp.TapXY(b.cell(2, 7)))
	b.proposed(h)
	b.shoot("tapped")
	b.do(chromedp.TapXY(b.point("#confirm", 0.5)))
	b.reserved(h, 3, at, 5)
}
