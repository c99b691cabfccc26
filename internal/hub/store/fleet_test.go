package store

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	agentstore "sublet/internal/agent/store"
	"sublet/internal/model/timeline"
	"sublet/test/testenv"
)

func openedFleet(t *testing.T, dir string) *Fleet {
	t.Helper()
	f, err := OpenFleet(dir)
	must(t, err)
	t.Cleanup(func() { _ = f.Close() })
	return f
}

func importInto(fleet *Fleet, trace timeline.Trace, zone string, now time.Time) error {
	_, err := fleet.Import(trace, Import{Zone: zone, At: now})
	return err
}

func seconds(from, to int64) timeline.Span {
	return timeline.Span{Start: time.Unix(from, 0), End: time.Unix(to, 0)}
}

// replica is an agent's history and its copy at a hub, with the wire between them.
type replica struct {
	t       *rapid.T
	own     *agentstore.Store
	fleet   *Fleet
	machine Machine
	// unsafe is set until the hub has heard that the owner forgot.
	unsafe bool
}

// send sends one upload, of which the delivery or the answer may be lost. It
// reports whether the agent has more to send.
func (p *replica) send(delivered, answered bool) bool {
	upload, err := p.own.Unsent(2)
	must(p.t, err)
	if !delivered {
		return true
	}
	if upload.Extract != nil {
		must(p.t, upload.Extract.Check())
	}
	if !upload.Forgotten.IsZero() {
		p.execute("DELETE FROM spans")
		p.unsafe = false
	}
	p.machine, err = p.fleet.AddReport(Report{Machine: "desk", At: time.Unix(1000, 0), Extract: upload.Extract})
	must(p.t, err)
	if !answered {
		return true
	}
	whole := upload.Extract == nil || p.machine.Serial == upload.Extract.Serial
	must(p.t, p.own.Sent(upload, whole))
	return upload.More() || !whole
}

func (p *replica) execute(statements string) {
	_, err := p.fleet.commits.tx.Exec(statements)
	must(p.t, err)
}

func (p *replica) backUp() {
	p.execute(`DROP TABLE IF EXISTS old_spans; CREATE TEMP TABLE old_spans AS SELECT * FROM spans;
		DROP TABLE IF EXISTS old_machines; CREATE TEMP TABLE old_machines AS SELECT serial FROM machines`)
}

func (p *replica) goBack() {
	p.execute("DELETE FROM spans; INSERT INTO spans SELECT * FROM old_spans; UPDATE machines SET serial = (SELECT serial FROM old_machines)")
}

// forget is the owner's command. It spoils the backup, which would bring the past back.
func (p *replica) forget() {
	must(p.t, p.own.Forget(time.Unix(5, 0)))
	p.execute("DROP TABLE IF EXISTS old_spans; CREATE TEMP TABLE old_spans AS SELECT * FROM spans WHERE false; DROP TABLE IF EXISTS old_machines; CREATE TEMP TABLE old_machines AS SELECT 0 AS serial")
	p.unsafe = true
}

func TestTheCopyAtTheHubCatchesUpWhateverIsLost(t *testing.T) {
	own, fleet := opened(t, t.TempDir()), openedFleet(t, t.TempDir())
	_, err := fleet.commits.tx.Exec("PRAGMA synchronous = off")
	must(t, err)
	spans := rapid.Custom(func(t *rapid.T) timeline.Span {
		start := rapid.Int64Range(10, 200).Draw(t, "start")
		return seconds(start, start+rapid.Int64Range(1, 12).Draw(t, "length"))
	})
	rapid.Check(t, func(t *rapid.T) {
		p := &replica{t: t, own: own, fleet: fleet}
		_, err := fleet.AddReport(Report{Machine: "desk"})
		must(t, err)
		p.forget()
		for range rapid.IntRange(1, 40).Draw(t, "steps") {
			switch step := rapid.IntRange(0, 19).Draw(t, "step"); {
			case step < 10:
				must(t, own.Write(agentstore.Batch{Segments: []timeline.Segment{{Span: spans.Draw(t, "span"), Kind: timeline.Kind(step % 3)}}}))
			case step < 12:
				must(t, own.Write(agentstore.Batch{Leases: []agentstore.LeaseSpan{{Span: spans.Draw(t, "lease"), Offered: step == 10}}}))
			case step == 12:
				p.forget()
			case step == 13:
				p.goBack()
			case step == 14 && !p.unsafe:
				p.backUp()
			default:
				p.send(step != 15, step != 16)
			}
		}
		// An agent goes on writing, and so always has something to send.
		must(t, own.Write(agentstore.Batch{Segments: []timeline.Segment{{Span: seconds(300, 301), Kind: timeline.Absence}}}))
		for round := 0; p.send(true, true); round++ {
			if round > 50 {
				t.Fatal("the agent never catches up")
			}
		}
		want, err := own.Record()
		must(t, err)
		got, err := fleet.Record(p.machine.ID, timeline.Always())
		// What an agent watched before its clock was set back stays watched at the hub.
		got.Watched = got.Watched.Minus(want.Gaps.Minus(want.Watched))
		if err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("the hub has %v, %v\nthe agent has %v", got, err, want)
		}
	})
}

func TestANewAgentDoesNotEraseWhatTheHubKnewBeforeIt(t *testing.T) {
	own, fleet := opened(t, t.TempDir()), openedFleet(t, t.TempDir())
	must(t, importInto(fleet, timeline.Trace{{Name: "desk", Presences: timeline.Spans{seconds(10, 20)}}}, "", time.Unix(30, 0)))
	must(t, own.Write(agentstore.Batch{Segments: []timeline.Segment{{Span: seconds(40, 50), Kind: timeline.Presence}}}))
	upload, err := own.Unsent(10)
	must(t, err)
	machine, err := fleet.AddReport(Report{Machine: "desk", At: time.Unix(60, 0), Extract: upload.Extract})
	must(t, err)
	record, err := fleet.Record(machine.ID, timeline.Always())
	if got := show(record.Machine("desk", time.Time{})); err != nil || got != "presence 10-20; gap 20-40; presence 40-50; " {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestHistoryExpiresAndATraceAgesFromItsImport(t *testing.T) {
	fleet := openedFleet(t, t.TempDir())
	must(t, importInto(fleet, timeline.Trace{{Name: "desk", Presences: timeline.Spans{seconds(100, 400)}}}, "", time.Unix(1000, 0)))
	live := timeline.Extract{From: time.Unix(700, 0), Begins: true, Record: timeline.Record{Presences: timeline.Spans{seconds(700, 1000)}}}
	machine, err := fleet.AddReport(Report{Machine: "desk", Status: "{}", At: time.Unix(1000, 0), Extract: &live})
	must(t, err)
	for _, c := range []struct {
		now  int64
		want timeline.Spans
	}{
		{1000, timeline.Spans{seconds(200, 400), seconds(800, 1000)}},
		{1150, timeline.Spans{seconds(350, 400), seconds(950, 1000)}},
		{1201, nil},
	} {
		must(t, fleet.Expire(200*time.Second, time.Unix(c.now, 0)))
		if got, err := fleet.Record(machine.ID, timeline.Always()); err != nil || fmt.Sprint(got.Presences) != fmt.Sprint(c.want) {
			t.Errorf("at %d: got %v, %v; want %v", c.now, got.Presences, err, c.want)
		}
	}
	if inventory, err := fleet.Inventory(); err != nil || inventory.Machines[0].Status != "" {
		t.Errorf("the status outlived the history: %+v, %v", inventory, err)
	}
}

func TestTheDatabaseItselfRefusesADoubleBookingAndKeepsTheRest(t *testing.T) {
	fleet := openedFleet(t, t.TempDir())
	failures := make([]error, 20)
	var racers sync.WaitGroup
	for i := range failures {
		racers.Go(func() {
			// Each pair wants one machine, for times that overlap, and one machine of its own.
			span := seconds(100+int64(i%2)*50, 200+int64(i%2)*50)
			bookings := []Booking{{Machine: fmt.Sprint("own", i), Start: span.Start}, {Machine: fmt.Sprint("wanted", i/2), Start: span.Start}}
			failures[i] = fleet.Reserve(Reservation{ID: fmt.Sprint(i), Span: span, Bookings: bookings})
		})
	}
	racers.Wait()
	for i := 0; i < len(failures); i += 2 {
		if (failures[i] == nil) == (failures[i+1] == nil) || !strings.Contains(errors.Join(failures[i:i+2]...).Error(), "booked twice") {
			t.Errorf("pair %d: %v and %v", i/2, failures[i], failures[i+1])
		}
	}
	var bookings int
	if err := fleet.readers.QueryRow("SELECT count(*) FROM bookings").Scan(&bookings); err != nil || bookings != 20 {
		t.Errorf("%d bookings are stored, want those of the ten winners; %v", bookings, err)
	}
}

// folderHolds reports whether any file in the folder holds the bytes.
func folderHolds(t *testing.T, dir string, wanted []byte) bool {
	paths, err := filepath.Glob(filepath.Join(dir, "*"))
	must(t, err)
	for _, path := range paths {
		if content, _ := os.ReadFile(path); bytes.Contains(content, wanted) {
			return true
		}
	}
	return false
}

func TestWhatIsForgottenAndWhatIsSecretIsInNoFile(t *testing.T) {
	// SQLite stores this time as these eight bytes.
	const telltale = "\x18presenc"
	start := time.Unix(0, 0x1870726573656e63)
	machine := timeline.Machine{Name: "desk", Presences: timeline.Spans{{Start: start, End: start.Add(time.Hour)}}}
	ownDir, fleetDir := t.TempDir(), t.TempDir()
	own, fleet := opened(t, ownDir), openedFleet(t, fleetDir)
	must(t, errors.Join(own.Import(machine), importInto(fleet, timeline.Trace{machine}, "", start)))
	must(t, fleet.AddToken("a secret", Token{Name: "ada"}))
	if !folderHolds(t, ownDir, []byte(telltale)) || !folderHolds(t, fleetDir, []byte(telltale)) || folderHolds(t, fleetDir, []byte("a secret")) {
		t.Fatal("the presence is not in the files, or the secret is")
	}
	later := start.Add(2 * time.Hour)
	must(t, errors.Join(own.Forget(time.Unix(5, 0)), fleet.Erase("desk", later, later)))
	if folderHolds(t, ownDir, []byte(telltale)) || folderHolds(t, fleetDir, []byte(telltale)) {
		t.Error("the presence is still in a file")
	}
}

func TestABackupOpensAsAFleet(t *testing.T) {
	dir, elsewhere := t.TempDir(), t.TempDir()
	fleet := openedFleet(t, dir)
	must(t, importInto(fleet, testenv.Lab(3, 5), "UTC", time.Now()))
	if err := fleet.Backup(filepath.Join(dir, FleetFile)); err == nil {
		t.Error("the database was backed up over itself")
	}
	must(t, fleet.Backup(filepath.Join(elsewhere, FleetFile)))
	restored := openedFleet(t, elsewhere)
	want, _ := fleet.Inventory()
	if got, err := restored.Inventory(); err != nil || len(got.Machines) != 3 || fmt.Sprint(got.Rooms, got.Machines) != fmt.Sprint(want.Rooms, want.Machines) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
	var mode string
	if err := restored.readers.QueryRow("PRAGMA journal_mode").Scan(&mode); err != nil || mode != "wal" {
		t.Errorf("the copy's journal is %q, under which a reader holds up the writer; %v", mode, err)
	}
}

func TestEnrollingNeverShowsAPrivateMachine(t *testing.T) {
	fleet := openedFleet(t, t.TempDir())
	must(t, fleet.SetRoom(Room{Name: "pool", Shared: true}))
	must(t, importInto(fleet, testenv.Lab(2, 5), "UTC", time.Now()))
	for name, room := range map[string]string{"lab-m0000": "pool", "lab-m0001": "annex", "new": "pool"} {
		must(t, fleet.Enrol("secret of "+name, Token{Name: name}, room))
	}
	inventory, err := fleet.Inventory()
	must(t, err)
	for i, want := range []string{"lab", "annex", "pool"} {
		if got := inventory.Machines[i]; got.Room != want {
			t.Errorf("%s is in %s, want %s", got.Name, got.Room, want)
		}
	}
}

func TestAFleetIsUnhealthyForAsLongAsItCannotWrite(t *testing.T) {
	fleet := openedFleet(t, t.TempDir())
	for _, readOnly := range []bool{true, false} {
		_, err := fleet.commits.tx.Exec(fmt.Sprint("PRAGMA query_only = ", readOnly))
		must(t, err)
		if readOnly && fleet.SetRoom(Room{Name: "lab"}) == nil {
			t.Fatal("the write did not fail")
		}
		if err := fleet.Health(); (err != nil) != readOnly {
			t.Errorf("read-only is %v, and the health is %v", readOnly, err)
		}
	}
}

func TestCommandsMayOpenANewFleetAllAtOnce(t *testing.T) {
	for range 20 {
		var commands sync.WaitGroup
		dir := t.TempDir()
		for range 4 {
			commands.Go(func() {
				fleet, err := OpenFleet(dir)
				if err == nil {
					err = errors.Join(fleet.SetRoom(Room{Name: "lab"}), fleet.Close())
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
		commands.Wait()
	}
}
