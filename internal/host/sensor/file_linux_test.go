package sensor

import (
	"os"
	"strings"
	"testing"
	"time"

	"sublet/test/testenv"
)

func openFile(t *testing.T, modified time.Time) (*rig, *Set) {
	t.Parallel()
	r := newRig(t)
	r.opts.Presence = []string{"file:" + r.write("site/presence", "")}
	r.touch("site/presence", modified)
	return r, r.open()
}

func TestFileGivesItsTimeAtOnceAndAlsoBackwards(t *testing.T) {
	then := time.Now().Add(-2 * time.Hour).Truncate(time.Second)
	r, s := openFile(t, then)
	if got := s.Read(); !got.LastInput.Equal(then) || got.Blind != "" || got.LastInput != got.LastInput.Round(0) {
		t.Fatalf("got %+v, want %v", got, then)
	}
	r.sees(s, fileName, func() { r.touch("site/presence", time.Now()) })
	r.touch("site/presence", then.AddDate(-1, 0, 0))
	testenv.Eventually(t, "the older time", func() bool { return s.Read().LastInput.Equal(then.AddDate(-1, 0, 0)) })
}

func TestFileMayBeReplacedOrGoMissing(t *testing.T) {
	r, s := openFile(t, time.Now().Add(-time.Hour))
	r.sees(s, fileName, func() {
		r.touch(strings.TrimPrefix(r.write("new", ""), r.root), time.Now())
		r.must(os.Rename(r.path("new"), r.path("site/presence")))
	})
	r.ignores(s, "the loss of the file", func() { r.must(os.RemoveAll(r.path("site"))) })
	r.awaitBlind(s, "does not exist")
	r.must(os.MkdirAll(r.path("site/presence"), 0o755))
	r.awaitBlind(s, "is a directory")
	r.must(os.Remove(r.path("site/presence")))
	r.write("site/presence", "")
	r.awaitSight(s)
}

func TestFileInTheFutureIsNeitherTrustedNorAway(t *testing.T) {
	began := time.Now()
	r, s := openFile(t, began.Add(time.Hour))
	r.awaitBlind(s, "in the future")
	if got := s.Read().LastInput; got.Before(began) || got.After(time.Now()) {
		t.Errorf("last input %v", got)
	}
	r.ignores(s, "the passing of time", func() {})
}

func TestFilesAloneOpenNoOtherPresenceSensor(t *testing.T) {
	r := newRig(t)
	r.setenv("DISPLAY", ":0") // The rig has no such display.
	r.opts.Presence = []string{"file:" + r.write("a", ""), "file:" + r.write("b", "")}
	s := r.open()
	if got := s.Read(); got.Blind != "" {
		t.Errorf("got %+v", got)
	}
	time.Sleep(3 * rounding)
	r.sees(s, fileName, func() { r.touch("b", time.Now()) })
	r.opts.Presence = append(r.opts.Presence, "auto")
	r.awaitBlind(r.open(), "X display :0")
}

func TestOpenRefusesBadOptions(t *testing.T) {
	for _, opts := range []Options{{Presence: []string{"x11"}}, {Presence: []string{"file:"}}, {MaxLoad: -1}} {
		if _, err := open(opts, newRig(t).machine()); err == nil {
			t.Errorf("%+v was accepted", opts)
		}
	}
}
