package agent

import (
	"time"

	"sublet/internal/model/health"
	"sublet/internal/model/lease"
)

const (
	// briefLease is the length under which a lease counts as brief.
	briefLease = time.Minute
	// briefLimit is how many brief leases in a row are taken for a fault.
	briefLimit = 3
)

// briefLeases notices leases that keep ending just after they begin.
type briefLeases struct {
	// began is when the latest lease began, by the awake clock, and lastInput is as of then.
	began     time.Duration
	lastInput time.Time
	// bySensor counts the brief leases that the named sensor's input has ended.
	sensor   string
	bySensor int
	// blinded counts those that ended because a sensor did not answer.
	blinded int
}

func (a *agent) noteLend() {
	a.brief.began, a.brief.lastInput = a.clocks.Awake, a.state.LastInput
}

// noteReclaim warns of a sensor that keeps seeing the owner, and backs off from one
// that the guest starves, so that the guest is not frozen and thawed all night.
func (a *agent) noteReclaim() {
	const first, doublings = 15 * time.Second, 6
	b := &a.brief
	switch {
	case a.clocks.Awake-b.began >= briefLease:
		*b = briefLeases{}
		a.clearWarning(health.BriefLeases)
	case a.state.LastInput.After(b.lastInput):
		if sensor := a.sensed.reading.Sensor; sensor != b.sensor {
			b.sensor, b.bySensor = sensor, 0
		}
		b.bySensor, b.blinded = b.bySensor+1, 0
		if b.bySensor >= briefLimit {
			a.warn(health.BriefLeases, b.sensor)
		}
	case a.state.Cause == lease.ByBlindness:
		b.blinded++
		if b.blinded > briefLimit {
			a.holdOff("the sensors keep failing while the machine is lent: "+a.state.Conditions.Blind,
				first<<min(b.blinded-briefLimit-1, doublings))
		}
	}
}
