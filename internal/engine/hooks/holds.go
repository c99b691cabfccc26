package hooks

import (
	"context"
	"os"
	"strings"
	"time"

	"sublet/internal/engine"
)

// NodeName implements engine.Holding. Hooks know the machine by its host's name.
func (*Engine) NodeName(context.Context) (string, error) { return os.Hostname() }

// holdVariables describe the offer's first hold, and name the holder while one is in force.
func holdVariables(offer engine.Offer, now time.Time) []string {
	var first engine.Hold
	var start, end string
	if len(offer.Holds) > 0 {
		first = offer.Holds[0]
		start, end = first.Start.UTC().Format(time.RFC3339), first.End.UTC().Format(time.RFC3339)
	}
	return []string{
		"SUBLET_LEASE_HOLDER=" + engine.InForce(offer.Holds, now).User,
		"SUBLET_LEASE_HOLD_ID=" + first.ID,
		"SUBLET_LEASE_HOLD_USER=" + first.User,
		"SUBLET_LEASE_HOLD_START=" + start,
		"SUBLET_LEASE_HOLD_END=" + end,
	}
}

// holdKey changes whenever the hold variables do. It is empty if there is no hold.
func holdKey(offer engine.Offer, now time.Time) string {
	if len(offer.Holds) == 0 {
		return ""
	}
	return strings.Join(holdVariables(offer, now), " ")
}
