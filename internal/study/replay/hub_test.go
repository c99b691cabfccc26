package replay

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"sublet/internal/model/policy"
	"sublet/internal/model/timeline"
	"sublet/test/testenv"
)

func runSharing(trace timeline.Trace, sharing Sharing) Result {
	s := policy.Defaults(time.UTC)
	s.Cost = 150
	return Trial{Trace: trace, Lead: time.Minute, Sharing: sharing}.Run(s)
}

func withHub(newcomerDays int) Sharing {
	return Sharing{Advice: true, HeadStart: true, NewcomerDays: newcomerDays}
}

func TestAHeadStartSparesANewcomersOwners(t *testing.T) {
	lab := testenv.Lab(12, 60)
	with, without := runSharing(lab, Sharing{HeadStart: true, NewcomerDays: 2}).Score, runSharing(lab, Sharing{NewcomerDays: 2}).Score
	if with.Returns != without.Returns || with.Returns < 30 || with.Returns > 150 || with.Disturbed > without.Disturbed/2 {
		t.Errorf("%d of %d disturbed with a head start, and %d of %d without", with.Disturbed, with.Returns, without.Disturbed, without.Returns)
	}
}

func TestInASmallRoomAHubChangesNothing(t *testing.T) {
	lab := testenv.Lab(4, 20)
	if got, want := runSharing(lab, withHub(0)), runSharing(lab, Sharing{Solo: true}); got.Score.Leases == 0 || !reflect.DeepEqual(got.Leases, want.Leases) {
		t.Errorf("%d leases with a hub, and %d alone", got.Score.Leases, want.Score.Leases)
	}
}

func TestAReplayedHubUsesOnlyThePast(t *testing.T) {
	lab, cut := testenv.Lab(6, 24), time.Date(2025, 1, 28, 12, 0, 0, 0, time.UTC)
	shorter := slices.Clone(lab.Before(cut))
	shorter[0] = lab[0]
	leases := func(trace timeline.Trace) timeline.Spans {
		return runSharing(trace, withHub(0)).Leases[lab[0].Name].Clip(timeline.Span{End: cut})
	}
	if got, want := leases(shorter), leases(lab); len(want) == 0 || !reflect.DeepEqual(got, want) {
		t.Errorf("the room's future changed the leases:\n%v\n%v", got, want)
	}
}

// The first machine is replaced on the trace's 46th day.
func TestANewcomerOwesNothingToTheMachineThatItReplaced(t *testing.T) {
	lab, joined := testenv.Lab(6, 50), time.Date(2025, 2, 20, 0, 0, 0, 0, time.UTC)
	other := slices.Clone(lab)
	other[0].Presences = lab[0].Presences.Minus(timeline.Spans{{Start: joined.AddDate(0, 0, -40), End: joined.AddDate(0, 0, -1)}})
	leases := func(trace timeline.Trace) timeline.Spans {
		return runSharing(trace, withHub(2)).Leases[lab[0].Name].Clip(timeline.Span{Start: joined, End: joined.Add(timeline.Week)})
	}
	if got, want := leases(other), leases(lab); len(want) == 0 || !reflect.DeepEqual(got, want) {
		t.Errorf("the old machine's history changed the leases:\n%v\n%v", got, want)
	}
}
