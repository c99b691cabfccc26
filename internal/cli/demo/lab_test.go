package demo

import (
	"slices"
	"strings"
	"testing"
	"time"

	"sublet/internal/hub"
	"sublet/internal/hub/store"
	"sublet/internal/hubapi"
	"sublet/internal/model/timeline"
	"sublet/test/testenv"
)

func openLab(t *testing.T, dir string, now *time.Time) *Lab {
	t.Helper()
	lab, err := OpenLab(t.Context(), hub.Options{StateDir: dir, Zone: now.Location(), Now: func() time.Time { return *now }}, 1)
	if err != nil {
		t.Fatal(err)
	}
	return lab
}

func TestLabIsLabelledLiveAndCanBeOpenedAgain(t *testing.T) {
	dir, now := t.TempDir(), time.Date(2025, 3, 29, 14, 0, 0, 0, testenv.Zone(t, "Europe/Lisbon"))
	lab := openLab(t, dir, &now)
	if open, broken := lab.Hub.CountReservations(); open != 3 || broken != 1 {
		t.Errorf("%d reservations, %d broken", open, broken)
	}
	if images, err := lab.Hub.Images(labUser); err != nil || images.Requests != labWalkIns || images.Hits.Hits == 0 || len(images.Copies) == 0 {
		t.Errorf("the images: %+v, %v", images, err)
	}
	before, _ := lab.Hub.Fleet(labAdmin)
	now = now.Add(2 * time.Hour)
	if err := lab.reportAll(); err != nil {
		t.Fatal(err)
	}
	fleet, _ := lab.Hub.Fleet(labAdmin)
	if !fleet.Generated || fleet.LentHours <= before.LentHours || fleet.States[hubapi.Silent] != 1 || fleet.Troubled != 4 || fleet.Disturbed == 0 {
		t.Errorf("two hours on: %+v", fleet)
	}
	for _, m := range lab.machines {
		history, err := lab.Hub.History(labAdmin, m.name, 0, time.Time{})
		if err != nil || history.Machine.Status.MAC != "" || history.Lent.Duration() != time.Duration(history.Machine.Status.Lent) {
			t.Errorf("%s has a MAC address, or its history and its harvest differ: %v, %+v", m.name, err, history.Machine.Status)
		}
	}
	if err := lab.Hub.Close(); err != nil {
		t.Fatal(err)
	}

	again := openLab(t, dir, &now)
	defer again.Hub.Close()
	if open, _ := again.Hub.CountReservations(); open != 3 {
		t.Errorf("%d reservations after a second start", open)
	}
	if caller, err := again.Hub.Authenticate(again.UserToken, ""); err != nil || caller.Role != hubapi.User {
		t.Errorf("the user's token gives %+v, %v", caller, err)
	}
}

func TestLabRefusesARealHub(t *testing.T) {
	dir := t.TempDir()
	fleet, err := store.OpenFleet(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer fleet.Close()
	if _, err := OpenLab(t.Context(), hub.Options{StateDir: dir}, 1); err == nil || !strings.Contains(err.Error(), "holds a real hub") {
		t.Errorf("got %v", err)
	}
	if generated, err := fleet.Generated(); generated || err != nil {
		t.Errorf("the real hub was labelled: %v", err)
	}
}

// The days take in a change of the clocks.
func TestLabAgentsSendSoundReportsAtAnyHour(t *testing.T) {
	start := time.Date(2025, 3, 6, 0, 0, 0, 0, testenv.Zone(t, "America/New_York"))
	seen := map[hubapi.State]bool{}
	for i, m := range labMachines(2, start, start.Location()) {
		for now := start.Add(time.Duration(i) * 7 * time.Minute); now.Sub(start) < timeline.Week; now = now.Add(211 * time.Minute) {
			report := m.report(now)
			if err := report.Check(); err != nil {
				t.Fatalf("%s at %v: %v", m.name, now, err)
			}
			seen[hubapi.State(report.Status.State)], m.through = true, now
		}
	}
	if slices.ContainsFunc([]hubapi.State{"lent", "ready", "away", "present", "paused", "unknown"}, func(s hubapi.State) bool { return !seen[s] }) {
		t.Errorf("the only states were %v", seen)
	}
}
