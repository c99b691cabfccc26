package hooks

import (
	"testing"
	"time"

	"sublet/internal/engine"
)

func TestHooksHearOfEachChangeOfHold(t *testing.T) {
	s := newSite(t)
	s.write("script", `echo "$SUBLET_LEASE_HOLDER,$SUBLET_LEASE_HOLD_ID,$SUBLET_LEASE_HOLD_USER,$SUBLET_LEASE_HOLD_START,$SUBLET_LEASE_HOLD_END" > hold`)
	year := func(y int) time.Time { return time.Date(y, 1, 1, 0, 0, 0, 0, time.UTC) }
	current, next := engine.Hold{ID: "a", User: "ada", Start: year(2000), End: year(2200)}, engine.Hold{ID: "b", User: "bo", Start: year(2200), End: year(2201)}
	tell := func(lent bool, holds ...engine.Hold) error {
		return s.engine().Tell(t.Context(), engine.Offer{Lent: lent, Holds: holds})
	}
	s.must(tell(false), tell(false, current))
	s.expect("log", "reclaim")
	s.must(tell(true, current, next), tell(true, current, next))
	s.expect("hold", "ada,a,ada,2000-01-01T00:00:00Z,2200-01-01T00:00:00Z")
	s.must(tell(true, next))
	s.expect("hold", ",b,bo,2200-01-01T00:00:00Z,2201-01-01T00:00:00Z")

	current.User = "ada,bo"
	if err := tell(true, current); err == nil || !engine.Agreed(err) {
		t.Errorf("a hold for two users gave %v", err)
	}
	s.expect("hold", ",,,,")
	s.expect("log", "reclaim lend lend lend")
}
