package htcondor

import (
	"slices"
	"strings"
	"testing"

	"sublet/internal/engine"
)

const twoSlots = "slot1@desk\tOwner\tIdle\tundefined\tfalse\nslot1_1@desk\tClaimed\tBusy\ttrue\tundefined\n"

func TestSlotsAreRead(t *testing.T) {
	want := []slot{
		{name: "slot1@desk", state: "Owner", activity: "Idle", closed: true},
		{name: "slot1_1@desk", state: "Claimed", activity: "Busy", lent: true},
	}
	if got, err := parseSlots(twoSlots); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	for _, text := range []string{"", "\n", "Error: communication error\n", twoSlots + "slot1_2@desk\tClaimed\n"} {
		if got, err := parseSlots(text); err == nil {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}

func TestAJobBelongsToItsOwnSlotOnly(t *testing.T) {
	// These are the starter's options with STARTER_LOG_NAME_APPEND unset, JobId and false.
	for _, options := range []string{"-a slot1_1", "-a 12.0 -slot-name slot1_1", "-slot-name slot1_1"} {
		job := engine.Job{ID: jobID(7, strings.Fields("condor_starter -f "+options+" submit"))}
		for name, want := range map[string]bool{"slot1_1@desk": true, "slot1_1@second@desk": true, "slot1_10@desk": false, "slot1@desk": false} {
			if got := (slot{name: name}).runs(job); got != want {
				t.Errorf("with %s, %s holds %s: %t", options, name, job.ID, got)
			}
		}
	}
}

func FuzzParseSlots(f *testing.F) {
	f.Add(twoSlots)
	f.Fuzz(func(t *testing.T, text string) {
		slots, err := parseSlots(text)
		if err == nil && (len(slots) == 0 || slices.ContainsFunc(slots, func(s slot) bool { return s.name == "" })) {
			t.Errorf("%q was read as %v", text, slots)
		}
	})
}
