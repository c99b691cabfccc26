package server

import (
	"net/http"
	"testing"
	"time"

	"sublet/internal/hubapi"
	"sublet/internal/model/lease"
	"sublet/internal/model/timeline"
	"sublet/test/testenv"
)

func TestAPresenceIsJudgedByTheHubsClock(t *testing.T) {
	r := newRig(t)
	ada := r.client(hubapi.Admin, "ada")
	for _, c := range []struct {
		machine        string
		skew, presence time.Duration
		want           hubapi.ReservationState
	}{
		{"fast", 10 * time.Minute, -5 * time.Minute, hubapi.Active},
		{"slow", -10 * time.Minute, 5 * time.Minute, hubapi.Broken},
	} {
		r.lent(c.machine)
		made := r.reserve(ada, hubapi.Request{Machines: []string{c.machine}, Duration: hours(1)})
		r.pass(20 * time.Minute)
		came := made.Start.Add(c.presence + c.skew)
		history := &timeline.Extract{From: came, Begins: true, Record: timeline.Record{Presences: timeline.Spans{{Start: came, End: came.Add(time.Minute)}}}}
		_, err := r.agents[c.machine].Report(t.Context(), hubapi.Report{Status: hubapi.Status{State: lease.Lent, Clock: r.now().Add(c.skew)}, History: history})
		if got := get[hubapi.Reservation](r, ada, "/reservations/"+made.ID); err != nil || got.State != c.want {
			t.Errorf("with a %s clock, after a presence at %v: %s, %v", c.machine, c.presence, got.State, err)
		}
	}
}

func TestAClockThatIsOffChangesNoChanceAndShortensNoPause(t *testing.T) {
	r := newRig(t)
	ada, off := r.client(hubapi.Admin, "ada"), monday.Add(-3*time.Hour)
	chance := func(clock time.Time) float64 {
		r.report("a", hubapi.Status{State: lease.Lent, Clock: clock, LastInput: clock.Add(-5 * time.Minute)})
		return r.reserve(ada, hubapi.Request{Count: 1, Duration: hours(1), DryRun: true}).Chance
	}
	if right, wrong := chance(monday), chance(off); right != wrong {
		t.Errorf("the chance is %v, and with a slow clock %v", right, wrong)
	}
	r.report("a", hubapi.Status{State: lease.Paused, Clock: off, PausedUntil: off.Add(time.Hour)})
	_, err := ada.Reserve(t.Context(), hubapi.Request{Count: 1, Duration: hours(1)})
	r.refused(err, http.StatusConflict, "too few")
}

func TestARemovedMachineIsLostLongBeforeTheStart(t *testing.T) {
	r := newRig(t)
	r.importTrace(testenv.Lab(3, 7))
	r.share("lab")
	ada := r.client(hubapi.User, "ada")
	made := r.reserve(ada, hubapi.Request{Count: 2, Start: monday.Add(timeline.Day), Duration: hours(1)})
	r.must(r.fleet.Remove(made.Machines[1], r.now()))
	get[hubapi.Machines](r, ada, "/machines")
	stop := r.run()
	testenv.Eventually(t, "the reservation to break", func() bool {
		_, broken := r.hub.CountReservations()
		return broken == 1
	})
	stop()
	stored, err := r.fleet.Reservations(r.now())
	r.must(err)
	if stored[0].Bookings[0].Lost != "" || stored[0].Bookings[1].Lost != hubapi.FellSilent {
		t.Errorf("stored are %+v", stored[0].Bookings)
	}
	if mended, err := ada.Replace(t.Context(), made.ID, hubapi.Terms{}); err != nil || mended.State != hubapi.Upcoming || mended.Count != 2 {
		t.Errorf("%+v, %v", mended, err)
	}
}
