package hub

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	agentstore "sublet/internal/agent/store"
	"sublet/internal/hub/store"
	"sublet/internal/hubapi"
	"sublet/internal/model/lease"
	"sublet/internal/model/timeline"
)

// scenario is one desk's life with a hub, on real databases, beside what the hub must hold.
type scenario struct {
	*rapid.T
	root   string
	now    time.Time
	made   int
	hub    *Hub
	own    *agentstore.Store
	copies []backup

	// watched is what the present agent has seen, and owed what the hub must have.
	watched, owed timeline.Spans
	// erased is the time before which the hub must have nothing, and untold that of an
	// owner's forgetting which has yet to reach it.
	erased, untold time.Time
}

type backup struct {
	path string
	owed timeline.Spans
}

var (
	scenarioStart = time.Date(2025, 2, 3, 0, 0, 0, 0, time.UTC)
	deskAgent     = Caller{Role: hubapi.Agent, Name: "desk"}
	anAdmin       = Caller{Role: hubapi.Admin}
)

func (s *scenario) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scenario) newPath() string {
	s.made++
	return filepath.Join(s.root, fmt.Sprint(s.made))
}

func (s *scenario) serve(dir string) {
	var err error
	s.hub, err = Open(Options{StateDir: dir, Now: func() time.Time { return s.now }})
	s.must(err)
}

func (s *scenario) held() timeline.Record {
	m := s.hub.machine("desk")
	if m == nil {
		return timeline.Record{}
	}
	record, err := s.hub.store.Record(m.ID, timeline.Always())
	s.must(err)
	return record
}

func (s *scenario) owe(presences timeline.Spans) {
	s.owed = timeline.Merge(slices.Concat(s.owed, presences)).Clip(timeline.Span{Start: s.erased, End: s.now})
}

// past draws some presences before now.
func (s *scenario) past() timeline.Machine {
	var spans []timeline.Span
	for _, back := range rapid.SliceOfN(rapid.IntRange(2, 60), 1, 4).Draw(s.T, "hours back") {
		start := s.now.Add(-time.Duration(back) * time.Hour)
		spans = append(spans, timeline.Span{Start: start, End: start.Add(90 * time.Minute)})
	}
	return timeline.Machine{Name: "desk", Presences: timeline.Merge(spans)}
}

// pass is an hour in which the agent watches, and the owner is there for half of it.
func (s *scenario) pass() {
	presence := timeline.Span{Start: s.now.Add(10 * time.Minute), End: s.now.Add(40 * time.Minute)}
	hour := timeline.Span{Start: s.now, End: s.now.Add(time.Hour)}
	s.must(s.own.Write(agentstore.Batch{Segments: []timeline.Segment{{Span: hour, Kind: timeline.Absence}, {Span: presence, Kind: timeline.Presence}}}))
	s.watched, s.now = s.watched.Append(presence), hour.End
}

func (s *scenario) install() {
	if s.own != nil {
		s.must(s.own.Close())
	}
	var err error
	s.own, err = agentstore.Open(s.newPath())
	s.must(err)
	seed := s.past()
	s.must(s.own.Seed(timeline.RecordOf(seed, timeline.Extent(seed.Presences))))
	s.watched, s.untold = nil, time.Time{}
}

func (s *scenario) importTrace() {
	trace := s.past()
	_, err := s.hub.store.Import(timeline.Trace{trace}, store.Import{At: s.now})
	s.must(err)
	s.must(s.hub.refresh())
	s.owe(trace.Presences)
}

// report sends all that there is to send, as an agent does.
func (s *scenario) report() {
	before := s.held().Clip(timeline.Span{Start: s.untold, End: s.now})
	for more := true; more; {
		upload, err := s.own.Unsent(2)
		s.must(err)
		answer, err := s.hub.Report(deskAgent, hubapi.Report{
			Status: hubapi.Status{State: lease.Away}, History: upload.Extract, Erased: upload.Erased,
		})
		s.must(err)
		s.must(s.own.Sent(upload, !answer.Resend))
		more = upload.More() || answer.Resend
	}
	s.erased = timeline.Later(s.erased, s.untold)
	s.owe(s.watched)
	absent := before.Watched.Minus(before.Presences).Minus(s.watched)
	if kept := absent.Minus(s.held().Presences); kept.Duration() != absent.Duration() {
		s.Fatalf("a seed has overruled the hub's %v, leaving %v", absent, kept)
	}
}

func (s *scenario) forget() {
	s.must(s.own.Forget(s.now))
	s.watched, s.untold = nil, s.now
	if rapid.Bool().Draw(s.T, "the hub is up") && s.hub.machine("desk") != nil {
		s.must(s.hub.ForgetOwn(deskAgent, s.now))
		s.erased, s.owed = s.now, nil
	}
}

func (s *scenario) erase() {
	if s.hub.machine("desk") == nil {
		return
	}
	if rapid.Bool().Draw(s.T, "remove") {
		s.must(s.hub.store.Remove("desk", s.now))
		s.must(s.hub.refresh())
	} else {
		s.must(s.hub.Forget(anAdmin, "desk"))
	}
	s.erased, s.owed = s.now, nil
}

func (s *scenario) backUp() {
	b := backup{s.newPath() + ".db", s.owed}
	s.must(s.hub.store.Backup(b.path))
	s.copies = append(s.copies, b)
}

// restore goes back to any backup: over the database, beside its folder, or with that lost.
func (s *scenario) restore() {
	if len(s.copies) == 0 {
		return
	}
	b, dir := rapid.SampledFrom(s.copies).Draw(s.T, "backup"), s.hub.store.Dir()
	s.must(s.hub.Close())
	switch rapid.SampledFrom([]string{"in place", "beside", "lost"}).Draw(s.T, "way") {
	case "lost":
		s.must(os.RemoveAll(dir))
	case "beside":
		dir = s.newPath()
	}
	content, err := os.ReadFile(b.path)
	s.must(err)
	s.must(os.MkdirAll(dir, 0o700))
	s.must(os.WriteFile(filepath.Join(dir, store.FleetFile), content, 0o600))
	s.serve(dir)
	// What came after the backup is owed again once an agent has it to send.
	s.owed = nil
	s.owe(b.owed)
}

func (s *scenario) check() {
	held := s.held().Presences
	if lost := s.owed.Minus(held); len(lost) > 0 {
		s.Fatalf("the hub has lost %v", lost)
	}
	if regained := held.Clip(timeline.Span{Start: timeline.Always().Start, End: s.erased}); len(regained) > 0 {
		s.Fatalf("the hub has %v, which was erased at %v", regained, s.erased)
	}
}

func TestTheHubLosesNoPresenceThatNobodyErasedAndRegainsNoneThatSomebodyDid(t *testing.T) {
	steps := map[string]func(*scenario){
		"import": (*scenario).importTrace, "report": (*scenario).report, "reinstall": (*scenario).install, "forget": (*scenario).forget,
		"erase": (*scenario).erase, "back up": (*scenario).backUp, "restore": (*scenario).restore,
	}
	names := []string{"report", "report", "import", "back up", "restore", "restore", "reinstall", "forget", "erase"}
	rapid.Check(t, func(r *rapid.T) {
		s := &scenario{T: r, root: t.TempDir(), now: scenarioStart}
		s.serve(s.newPath())
		s.install()
		defer func() { _, _ = s.hub.Close(), s.own.Close() }()
		for _, name := range append(rapid.SliceOfN(rapid.SampledFrom(names), 6, 20).Draw(r, "steps"), "report") {
			s.pass()
			steps[name](s)
			s.check()
		}
	})
}
