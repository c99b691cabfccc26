package htcondor

import (
	"errors"
	"fmt"
	"strings"

	"sublet/internal/engine"
)

// slot is one static, partitionable or dynamic slot of the startd.
type slot struct {
	name, state, activity string
	lent                  bool
	// closed is set if START is false whatever the job.
	closed bool
}

// slotFormat asks condor_status for what parseSlots reads.
var slotFormat = []string{"-af:t", "Name", "State", "Activity", "SubletLent", "START"}

func parseSlots(text string) ([]slot, error) {
	var slots []slot
	for line := range strings.Lines(text) {
		fields := strings.Split(strings.TrimSpace(line), "\t")
		if len(fields) != len(slotFormat)-1 {
			return nil, fmt.Errorf("condor_status: %.80q does not describe a slot", line)
		}
		slots = append(slots, slot{
			name: fields[0], state: fields[1], activity: fields[2], lent: fields[3] == "true", closed: fields[4] == "false",
		})
	}
	if len(slots) == 0 {
		return nil, errors.New("condor_status: the startd has no slots")
	}
	return slots, nil
}

// running reports whether the startd lets a job use the processor. A slot that
// is being drained is Retiring even when it has none.
func (s slot) running() bool {
	return s.state == "Claimed" && (s.activity == "Busy" || s.activity == "Retiring") || s.activity == "Vacating"
}

// acceptsJobs reports whether the slot is free, and some job could start in it. A
// slot in another state may have no START at all.
func (s slot) acceptsJobs() bool { return !s.closed && (s.state == "Unclaimed" || s.state == "Owner") }

// settled reports whether the slot is in the state that Config gives a machine that is
// lent, or not. During a lease, a site's own policy may keep it out of that state.
func (s slot) settled(lent bool) bool {
	if lent {
		return s.state != "Owner" && s.activity != "Suspended"
	}
	return s.state != "Unclaimed" && !s.running()
}

// runs reports whether a job that Scan found belongs to this slot.
func (s slot) runs(job engine.Job) bool {
	name, _, _ := strings.Cut(job.ID, "/")
	return name == onlySlot || strings.HasPrefix(s.name, name+"@")
}
