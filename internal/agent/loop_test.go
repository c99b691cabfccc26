package agent

import (
	"errors"
	"testing"
	"time"

	"sublet/internal/agent/control"
	"sublet/internal/model/lease"
	"sublet/internal/model/timeline"
)

func TestAnInputFreezesTheGuestAtOnceAndTheNextAbsenceHasItsOwnSnapshot(t *testing.T) {
	inRig(t, func(r *rig) {
		r.startRun()
		r.pass(threshold - time.Millisecond)
		r.expect(lease.Present)
		r.pass(time.Millisecond)
		r.expect(lease.Lent, "snapshot", "run")

		const lent = 20*time.Second + time.Millisecond
		r.pass(lent)
		r.press()
		status := r.expect(lease.Present, "freeze", "release", "restore")
		if status.GuestRunning || status.Lent != timeline.Seconds(lent) || status.Returns != 1 || status.Predicted != 0 {
			r.Errorf("%+v", status)
		}
		// The owner has left again, but the next lease waits for the restore.
		r.pass(restoreTime - time.Millisecond)
		r.expect(lease.Restoring)
		r.pass(time.Millisecond)
		r.expect(lease.Lent, "snapshot", "run")
	})
}

func TestAPromisedReturnIsPreparedForALeadBefore(t *testing.T) {
	inRig(t, func(r *rig) {
		r.lend()
		r.ask(control.Request{Verb: control.Back, Time: time.Now().Add(lease.DisturbWindow + 10*time.Second)})
		r.pass(10*time.Second - time.Millisecond)
		r.expect(lease.Lent)
		r.pass(time.Millisecond)
		r.expect(lease.Restoring, "freeze", "release", "restore")
		r.pass(lease.DisturbWindow)
		r.expect(lease.Ready)
		r.press()
		if status := r.expect(lease.Present); status.Returns != 1 || status.Predicted != 1 {
			r.Errorf("%+v", status)
		}
	})
}

func TestWithNoGuestEachStageIsOverAtOnce(t *testing.T) {
	inRig(t, func(r *rig) {
		r.startAgent()
		for returns := range 3 {
			r.pass(threshold)
			if status := r.expect(lease.Lent); status.Returns != returns {
				r.Errorf("%+v", status)
			}
			r.press()
			r.expect(lease.Present)
		}
	})
}

func TestNothingIsLentWithoutASnapshot(t *testing.T) {
	inRig(t, func(r *rig) {
		r.takeErr = errors.New("the disk is full")
		r.startRun()
		r.pass(threshold + retryAfter - time.Millisecond)
		r.expect(lease.Away, "snapshot")
		r.expectNotice("the disk is full")
		r.pass(tickInterval)
		r.expect(lease.Lent, "snapshot", "run")
	})
}

func TestTheJournalMakesTheNextAgentRestoreFirstAndOnlyOnce(t *testing.T) {
	inRig(t, func(r *rig) {
		r.lend()
		r.crash()
		r.startRun()
		r.expect(lease.Restoring, "release", "load", "restore")
		// The absence is the same, so its snapshot is kept.
		r.pass(restoreTime)
		r.expect(lease.Lent, "run")

		r.ask(control.Request{Verb: control.Pause})
		r.pass(restoreTime)
		r.expect(lease.Paused, "freeze", "release", "restore")
		r.crash()
		r.startRun()
		r.expect(lease.Paused)
	})
}

func TestARunEndsWithItsGuestOnceTheMemoryIsBack(t *testing.T) {
	inRig(t, func(r *rig) {
		r.lend()
		r.endGuest(7)
		r.pass(restoreTime - time.Millisecond)
		r.expect(lease.Restoring, "restore")
		r.pass(time.Millisecond)
		r.expectExit(7)
	})
}
