package store

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"sublet/internal/model/timeline"
	"sublet/test/testenv"
)

func TestALongImportLetsAnotherProcessWrite(t *testing.T) {
	dir := t.TempDir()
	importer, running := openedFleet(t, dir), openedFleet(t, dir)
	trace := make(timeline.Trace, 300)
	for i := range trace {
		trace[i] = timeline.Machine{Name: fmt.Sprint("lab-", i), Presences: timeline.Spans{seconds(10, 20)}}
	}
	var written atomic.Bool
	begun := make(chan struct{})
	begin := sync.OnceFunc(func() { close(begun) })
	// Until the other has written, the import is slow enough to outlast its patience.
	slowly := func(machine string) string {
		begin()
		if !written.Load() {
			time.Sleep(50 * time.Millisecond)
		}
		return timeline.Room(machine)
	}
	imported := make(chan error)
	go func() {
		_, err := importer.Import(trace, Import{RoomOf: slowly, At: time.Unix(30, 0)})
		imported <- err
	}()
	<-begun
	err := running.AddToken("secret", Token{})
	written.Store(true)
	must(t, <-imported)
	must(t, err)
	if inventory, err := running.Inventory(); err != nil || len(inventory.Machines) != len(trace) {
		t.Errorf("%d machines were imported; %v", len(inventory.Machines), err)
	}
}

func TestANamedZoneIsBetterThanATracesOffset(t *testing.T) {
	fleet := openedFleet(t, t.TempDir())
	zoneAfter := func(room, zone string) string {
		trace := testenv.Lab(1, 3)
		trace[0].Name = room + "-traced"
		must(t, importInto(fleet, trace, zone, time.Now()))
		var stored string
		must(t, fleet.readers.QueryRow("SELECT zone FROM rooms WHERE name = ?", room).Scan(&stored))
		return stored
	}
	_, err := fleet.AddReport(Report{Machine: "live-1", Room: "live", Status: "{}", At: time.Now()})
	must(t, err)
	for _, c := range []struct{ room, zone, want string }{
		{"lab", "-05:00", "-05:00"},
		{"lab", "America/New_York", "America/New_York"},
		{"lab", "-04:00", "America/New_York"},
		{"lab", "UTC", "America/New_York"},
		{"live", "+01:00", ""},
	} {
		if got := zoneAfter(c.room, c.zone); got != c.want {
			t.Errorf("after a trace in %s, the zone of %s is %q, want %q", c.zone, c.room, got, c.want)
		}
	}
}
