package agent

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"sublet/internal/agent/control"
	"sublet/internal/host/sensor"
	"sublet/internal/model/lease"
	"sublet/internal/model/timeline"
)

// expectOnReturn has the owner come back, and checks the history in seconds.
func (r *rig) expectOnReturn(want string) {
	r.Helper()
	r.press()
	if status := r.ask(control.Request{Verb: control.Flush}); status.State != lease.Present {
		r.Errorf("on the return: %+v", status)
	}
	history, err := r.agent.history.History(time.Time{})
	var got []string
	for s := range history.Segments(timeline.Extent(history.Presences)) {
		got = append(got, fmt.Sprintf("%v %v-%v", s.Kind, s.Start.Sub(r.start).Seconds(), s.End.Sub(r.start).Seconds()))
	}
	if err != nil || strings.Join(got, ", ") != want {
		r.Errorf("got %v, %v\nwant %s", got, err, want)
	}
}

func TestTimeAsleepIsAbsenceAndIsNotLent(t *testing.T) {
	inRig(t, func(r *rig) {
		r.startAgent()
		r.pass(4 * time.Second)
		before := r.expect(lease.Lent).Offered
		if status := r.jump(8*time.Hour, 8*time.Hour, 0); status.State != lease.Ready || status.Offered != before {
			r.Errorf("on waking: %+v, after %v on offer", status, before)
		}
		r.expectOnReturn("presence 0-1, absence 1-28804, presence 28804-28805")
	})
}

func TestSleepEndsALeaseAndTheNextKeepsItsSnapshot(t *testing.T) {
	inRig(t, func(r *rig) {
		r.lend()
		r.jump(time.Hour, time.Hour, 0)
		r.expect(lease.Restoring, "freeze", "release", "restore")
		r.expectNotice("the machine is going to sleep, or has just woken")
		r.pass(restoreTime)
		r.expect(lease.Lent, "run")
	})
}

func TestAClockSetForwardIsAGapAndEndsNoPause(t *testing.T) {
	inRig(t, func(r *rig) {
		r.startAgent()
		r.pass(4 * time.Second)
		r.ask(control.Request{Verb: control.Pause, Time: time.Now().Add(time.Minute)})
		if status := r.jump(time.Hour, 0, 0); !status.PausedUntil.Equal(time.Now().Add(time.Hour + time.Minute)) {
			r.Errorf("after the step: %+v", status)
		}
		r.ask(control.Request{Verb: control.Resume})
		r.expectOnReturn("presence 0-1, absence 1-4, gap 4-3604, presence 3604-3605")
	})
}

func TestALeaseGoesOnWhenTheClockIsSetAndIsNoLonger(t *testing.T) {
	inRig(t, func(r *rig) {
		r.lend()
		r.pass(4 * time.Second)
		r.jump(time.Hour, 0, 0)
		r.pass(4 * time.Second)
		if status := r.expect(lease.Lent); status.Lent != timeline.Seconds(8*time.Second) {
			r.Errorf("%+v", status)
		}
	})
}

func TestTimeThatComesTwiceIsAGap(t *testing.T) {
	inRig(t, func(r *rig) {
		r.startAgent()
		r.pass(8 * time.Second)
		r.jump(-5*time.Second, 0, 0)
		r.pass(8 * time.Second)
		r.expectOnReturn("presence 0-1, absence 1-3, gap 3-8, absence 8-11, presence 11-12")
	})
}

func TestTimeInWhichTheAgentWasStoppedIsAGap(t *testing.T) {
	inRig(t, func(r *rig) {
		r.startAgent()
		r.pass(4 * time.Second)
		if status := r.jump(time.Minute, time.Minute, time.Minute); status.State != lease.Unknown {
			r.Errorf("after the stop: %+v", status)
		}
		r.expectOnReturn("presence 0-1, absence 1-4, gap 4-64, presence 64-65")
	})
}

func TestAStalledSensorFreezesTheGuestAndRestoresOnlyAfterTheGrace(t *testing.T) {
	inRig(t, func(r *rig) {
		stall := func(why string) { r.sense(func(reading *sensor.Reading) { reading.Blind = why }) }
		r.lend()
		stall("the compositor does not answer")
		r.expect(lease.Unknown, "freeze")
		r.pass(lease.StallGrace - time.Millisecond)
		stall("")
		r.expect(lease.Lent, "run")

		stall("the compositor does not answer")
		r.pass(lease.StallGrace - time.Millisecond)
		r.expect(lease.Unknown, "freeze")
		r.pass(time.Millisecond)
		r.expect(lease.Unknown, "release", "restore")
	})
}
