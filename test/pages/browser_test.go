//go:build linux

package pages

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"sublet/test/testenv"
)

// timeout bounds a failure. A browser on a crowded machine can be very slow.
const timeout = 3 * time.Minute

// browser is one tab, driven only by real key, mouse and touch events.
type browser struct {
	*testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) browser {
	testenv.Need(t, "chromium")
	path, _ := exec.LookPath("chromium")
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.WSURLReadTimeout(timeout), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-lcd-text", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx, chromedp.WithErrorf(func(string, ...any) {}))
	t.Cleanup(closeTab)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatal(err)
	}
	b := browser{t, ctx}
	b.desktop()
	return b
}

func get[T any](b browser, action chromedp.Action[T]) T {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, timeout)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	if err != nil {
		b.Fatal(err)
	}
	return value
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	get(b, chromedp.Steps(steps...))
}

func eval[T any](b browser, format string, args ...any) T {
	b.Helper()
	return get(b, chromedp.Evaluate[T](fmt.Sprintf(format, args...)))
}

// until waits for a script to be true. An error is no failure, since it is what a
// script gives while one page makes way for the next.
func (b browser) until(format string, args ...any) {
	b.Helper()
	script := "document.readyState == 'complete' && !!(" + fmt.Sprintf(format, args...) + ")"
	for deadline := time.Now().Add(timeout); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(b.ctx, timeout/10)
		met, _ := chromedp.Run(ctx, chromedp.Evaluate[bool](script))
		cancel()
		if met {
			return
		}
	}
	b.Fatalf("waited in vain for %s, on:\n%.2000s", script, eval[string](b, `location.href + document.querySelector("dialog")?.innerText + document.body.innerText`))
}

func (b browser) await(selector string) {
	b.Helper()
	b.until("document.querySelector(%q)", selector)
}

// open loads a page, and waits until it has taken the place of the last one.
func (b browser) open(address string) {
	b.Helper()
	eval[bool](b, "document.left = true")
	b.do(chromedp.Navigate(address))
	b.until("!document.left")
}

func (b browser) text(selector string) string {
	b.Helper()
	b.await(selector)
	return eval[string](b, "document.querySelector(%q).textContent", selector)
}

// point scrolls to an element, and returns where a share of its width lies.
func (b browser) point(selector string, share float64) (x, y float64) {
	b.Helper()
	b.await(selector)
	b.painted()
	at := eval[[2]float64](b, `((e, share) => {
		if (!e.matches(".cells")) e.scrollIntoView({block: "nearest"});
		const r = e.getBoundingClientRect();
		return [r.left + share * r.width, r.top + r.height / 2];
	})(document.querySelector(%q), %f)`, selector, share)
	return at[0], at[1]
}

// painted waits for a frame, before which the browser drops input to a new page.
func (b browser) painted() {
	b.Helper()
	get(b, chromedp.Evaluate[bool]("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(() => done(true))))", chromedp.EvalAwaitPromise))
}

func (b browser) click(selector string) {
	b.Helper()
	b.do(chromedp.MouseClickXY(b.point(selector, 0.5)))
}

// cell returns the middle of a cell of the grid. Rows and hours count from 0.
func (b browser) cell(row, hour int) (x, y float64) {
	b.Helper()
	b.await("#week.live")
	return b.point(fmt.Sprintf(".week tbody tr:nth-child(%d) .cells", row+1), (float64(hour)+0.5)/168)
}

func (b browser) drag(fromRow, fromHour, toRow, toHour int) {
	b.Helper()
	x0, y0 := b.cell(fromRow, fromHour)
	x1, y1 := b.cell(toRow, toHour)
	b.do(chromedp.MouseEvent(chromedp.MousePressed, x0, y0, chromedp.ButtonLeft, chromedp.ClickCount(1)),
		chromedp.MouseEvent(chromedp.MouseMoved, (x0+x1)/2, (y0+y1)/2, chromedp.ButtonLeft),
		chromedp.MouseEvent(chromedp.MouseReleased, x1, y1, chromedp.ButtonLeft, chromedp.ClickCount(1)))
}

func (b browser) keys(keys string, modifiers ...chromedp.Modifier) {
	b.Helper()
	b.painted()
	b.do(chromedp.KeyEvent(keys, chromedp.KeyModifiers(modifiers...)))
}

// tabTo presses Tab until an element has the focus.
func (b browser) tabTo(selector string) {
	b.Helper()
	b.await(selector)
	for presses := 0; !eval[bool](b, "document.activeElement.matches(%q)", selector); presses++ {
		b.keys(kb.Tab)
		if presses == 40 {
			b.Fatalf("Tab does not soon reach %s", selector)
		}
	}
}

// logIn pastes a token, in place of whoever was logged in.
func (b browser) logIn(h *hub, token string) {
	b.Helper()
	b.open(h.url + "/login")
	if eval[bool](b, `!!document.getElementById("logout")`) {
		b.click("#logout")
	}
	b.enterToken(token)
}

func (b browser) enterToken(token string) {
	b.Helper()
	b.until(`document.activeElement.id == "token"`)
	if _, err := chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: token}); err != nil {
		b.Fatal(err)
	}
	b.keys(kb.Enter)
	b.await("#logout")
}

func (b browser) desktop() { b.do(chromedp.EmulateViewport(1440, 900)) }

func (b browser) phone() {
	b.do(chromedp.EmulateViewport(390, 800, chromedp.EmulateMobile, chromedp.EmulateTouch))
}

func (b browser) colourScheme(scheme string) {
	b.Helper()
	media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}
	if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, media); err != nil {
		b.Fatal(err)
	}
}
