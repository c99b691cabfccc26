package hub

import (
	"fmt"
	"time"

	"sublet/internal/hubapi"
	"sublet/internal/model/health"
	"sublet/internal/model/lease"
	"sublet/internal/model/timeline"
)

const (
	// missedAfter is longer than a machine sleeps over a weekend.
	missedAfter = 3 * timeline.Day
	// maxSkew is how far a clock may be off before reservations start noticeably early or late.
	maxSkew     = 2 * time.Minute
	slowRestore = 2 * time.Minute
	// fewReturns are too few to judge the forecast by.
	fewReturns = 20
)

// attention returns why an administrator should look at the machine.
func (m *machine) attention(now time.Time) []string {
	var reasons []string
	note := func(format string, args ...any) { reasons = append(reasons, fmt.Sprintf(format, args...)) }
	status, state := m.lastStatus(), m.state(now)
	switch {
	case state == hubapi.Imported:
	case m.Seen.IsZero():
		note("Its agent has not reported. Start it there, with this hub's address and a token.")
	case now.Sub(m.Seen) > missedAfter:
		note("It has been silent for %s. Check that it is on, and that `sublet status` there shows this hub; if it is gone, use `sublet hub remove`.",
			timeline.SayDuration(now.Sub(m.Seen).Truncate(time.Hour)))
	case state == hubapi.State(lease.Unknown):
		note("Its agent cannot tell whether the owner is there, so nothing is lent. `sublet doctor` there says why.")
	}
	for _, code := range status.Warnings {
		note("%s", health.Headline(code))
	}
	if loader := status.Loader; loader != nil && loader.Fault != "" {
		note("It cannot load or erase its image: %s. `sublet status` there has the details.", loader.Fault.Say())
	}
	const setClock = "Turn on network time there, as with `timedatectl set-ntp true`."
	skew := m.skew().Abs()
	if m.clockIsWrong() {
		note("Its clock says %s, so it is not offered, and its history is not taken. %s", status.Clock.UTC().Format(time.DateOnly), setClock)
	} else if skew > 0 {
		note("Its clock differs from the hub's by %s. %s", timeline.SayDuration(skew), setClock)
	}
	if used := status.Used(); used.All >= fewReturns && 2*used.Disturbed > used.All {
		note("Its owner was disturbed in %d of %d returns. A higher `--cost` would lend it less.", used.Disturbed, used.All)
	}
	if time.Duration(status.Restore) > slowRestore {
		note("Its last restore took %v. Check its disk, or leave it less to restore with `--guest-memory spare`.", status.Restore)
	}
	return reasons
}
