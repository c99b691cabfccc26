package agent

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"sublet/internal/agent/control"
	"sublet/internal/agent/queue"
	"sublet/internal/engine"
	"sublet/internal/model/lease"
)

// setQueue changes what the queue has, and lets the loop see it.
func (r *rig) setQueue(left int, stuck string) {
	r.change(func() { r.left, r.stuck = left, stuck })
	r.ask(control.Request{Verb: control.Query})
}

func TestTheFirstJobOfAnAbsenceGetsASnapshotAndTheLastARestore(t *testing.T) {
	inRig(t, func(r *rig) {
		r.startAgent()
		r.pass(threshold + time.Minute)
		r.expect(lease.Lent)
		r.setQueue(1, "")
		r.expect(lease.Lent, "snapshot", "run")
		r.pass(time.Minute)

		// A job that follows soon costs no restore.
		r.setQueue(0, "")
		r.pass(lingerFor - time.Second)
		r.setQueue(1, "")
		r.setQueue(0, "")
		r.pass(lingerFor - time.Second)
		r.expect(lease.Lent)
		r.pass(time.Second)
		r.expect(lease.Restoring, "freeze", "restore")
		r.pass(restoreTime)
		status := r.expect(lease.Lent)
		if time.Duration(status.Lent) != time.Minute || !strings.Contains(status.Hint, "only learns") {
			r.Errorf("%+v", status)
		}

		// By now memory shows the jobs' work, so the first snapshot still holds.
		r.setQueue(1, "")
		r.expect(lease.Lent, "run")
	})
}

func TestAJobInALaterAbsenceIsNotServedByAnEarlierSnapshot(t *testing.T) {
	inRig(t, func(r *rig) {
		r.left = 1
		r.launch()
		r.pass(threshold)
		r.setQueue(0, "")
		r.press()
		r.pass(restoreTime + threshold)
		r.expect(lease.Lent, "snapshot", "run", "freeze", "restore")
		r.setQueue(1, "")
		r.expect(lease.Lent, "snapshot", "run")
	})
}

func TestAQueueThatIsStuckEndsTheLeaseUntilAJobCanRun(t *testing.T) {
	inRig(t, func(r *rig) {
		r.lend()
		r.setQueue(1, "job 1 is held up")
		r.pass(restoreTime + time.Hour)
		if status := r.expect(lease.Ready, "freeze", "release", "restore"); !strings.Contains(status.Reason, "job 1 is held up") {
			r.Errorf("%+v", status)
		}
		r.setQueue(2, "")
		r.expect(lease.Lent, "run")
	})
}

func TestTheQueueIsToldWhenTheLeaseShouldEnd(t *testing.T) {
	inRig(t, func(r *rig) {
		r.lend()
		before, back := r.offer.Until, time.Now().Add(time.Hour)
		status := r.ask(control.Request{Verb: control.Back, Time: back})
		if want := back.Add(-time.Duration(status.Lead)); before.Equal(want) || !r.offer.Until.Equal(want) {
			r.Errorf("until %v and then %v, want %v", before, r.offer.Until, want)
		}
	})
}

func TestAnAgentWithAnEngineSaysThatItRunsNoQueuedJob(t *testing.T) {
	a := &agent{queue: queue.NewStore(t.TempDir())}
	defer a.queue.Close()
	request, err := json.Marshal(queue.Request{Verb: "submit", Submission: queue.Submission{Dir: t.TempDir(), Jobs: []queue.Spec{{Command: queue.Words{"true"}}}}})
	if err == nil {
		_, err = a.serveQueue(ownUser, request, func() {})
	}
	if err != nil {
		t.Fatal(err)
	}
	a.Engine = struct{ engine.Engine }{}
	var status control.Status
	a.describeQueue(ownUser, &status)
	_, err = a.serveQueue(ownUser, request, func() {})
	if status.Queue.Waiting != 1 || !strings.Contains(status.QueueNote, "without --engine") || err == nil {
		t.Errorf("%+v, and a further job got %v", status, err)
	}
}
