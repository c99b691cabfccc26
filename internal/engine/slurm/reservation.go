package slurm

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"sublet/internal/engine"
)

// Besides its holds, a node has up to two reservations. The closing one starts at once. The other
// starts at the expected return, so that only a job that will end by then may
// start; it also closes the node at that time if nothing else does.
const (
	closedPrefix = "sublet_closed_"
	returnPrefix = "sublet_return_"
	// forGood outlasts a machine from which sublet has been removed. Slurm's own
	// "infinite" is one year.
	forGood = 20 * 365 * 24 * time.Hour
)

type reservation struct {
	name       string
	exists     bool
	start, end time.Time
}

// gate is the pair of reservations on one node, kept up to date as it is changed.
type gate struct {
	tools            Tools
	node             string
	closed, expected reservation
	// maintenance is set if some node, perhaps this one, is under maintenance.
	maintenance bool
	// holds are those that Slurm has for the node, in order of time.
	holds []engine.Hold
	// ending names the holds that must now let go of their jobs, and lapsed those that
	// have ended without doing so. flexible names those that have.
	ending, lapsed, flexible []string
}

func readGate(ctx context.Context, tools Tools, node string) (*gate, error) {
	records, err := tools.show(ctx, "reservation")
	if err != nil {
		return nil, err
	}
	find := func(name string) reservation {
		for _, r := range records {
			if r["ReservationName"] == name {
				return reservation{name, true, parseTime(r["StartTime"]), parseTime(r["EndTime"])}
			}
		}
		return reservation{name: name}
	}
	maintenance := slices.ContainsFunc(records, func(r record) bool {
		return r["State"] == "ACTIVE" && strings.Contains(r["Flags"], "MAINT")
	})
	g := &gate{tools: tools, node: node, closed: find(closedPrefix + node), expected: find(returnPrefix + node), maintenance: maintenance}
	g.readHolds(records)
	return g, nil
}

// shut stops jobs from starting.
func (g *gate) shut(ctx context.Context) error {
	switch {
	case !g.closed.exists:
		return g.create(ctx, &g.closed, time.Now())
	case time.Until(g.closed.end) < forGood/2:
		return g.tools.change(ctx, "update", "ReservationName="+g.closed.name, "EndTime="+time.Now().Add(forGood).UTC().Format(timeLayout))
	}
	return nil
}

// lift lets jobs start. It leaves the node shut during its maintenance, when none
// would: deleting any reservation clears the node's MAINT flag for up to 5 s.
func (g *gate) lift(ctx context.Context) error {
	if g.closed.exists && g.maintenance {
		self, err := g.tools.describe(ctx, g.node)
		if err != nil || strings.Contains(self["State"], "MAINT") {
			return err
		}
	}
	return g.remove(ctx, &g.closed)
}

// expect puts the expected return at a time, or removes it for the zero time. It
// may leave the node shut.
func (g *gate) expect(ctx context.Context, at time.Time) error {
	switch {
	case at.IsZero():
		return g.remove(ctx, &g.expected)
	case !g.expected.exists:
		return g.create(ctx, &g.expected, at)
	case nearEnough(g.expected.start, at, time.Now()):
		return nil
	case time.Until(g.expected.start) > callTimeout:
		g.expected.start = at
		return g.tools.change(ctx, "update", "ReservationName="+g.expected.name, startAt(at), lasting(forGood))
	}
	// One that has started cannot be moved, and no job may slip in while it is replaced.
	if err := g.shut(ctx); err != nil {
		return err
	}
	if err := g.remove(ctx, &g.expected); err != nil {
		return err
	}
	return g.create(ctx, &g.expected, at)
}

// nearEnough spares the controller a write for each drift of the forecast.
func nearEnough(have, want, now time.Time) bool {
	haveIn, wantIn := max(have.Sub(now), 0), max(want.Sub(now), 0)
	return (haveIn - wantIn).Abs() <= max(time.Minute, wantIn/50)
}

// create passes OVERLAP so that an administrator's reservation neither refuses
// this one nor is refused by it, and STATIC_ALLOC so that Slurm never swaps a
// drained node for another.
func (g *gate) create(ctx context.Context, r *reservation, start time.Time) error {
	err := g.tools.change(ctx, "create", "reservation", "ReservationName="+r.name, "Nodes="+g.node,
		startAt(start), lasting(forGood), "Users=root", "Flags=IGNORE_JOBS,OVERLAP,STATIC_ALLOC")
	if err != nil {
		return fmt.Errorf("cannot reserve %s: %w", g.node, err)
	}
	*r = reservation{r.name, true, start, start.Add(forGood)}
	return nil
}

func (g *gate) remove(ctx context.Context, r *reservation) error {
	if !r.exists {
		return nil
	}
	if err := g.tools.change(ctx, "delete", "ReservationName="+r.name); err != nil {
		return fmt.Errorf("cannot delete the reservation %s: %w", r.name, err)
	}
	r.exists = false
	return nil
}

// startAt gives a time as a distance from now, which needs no zone.
func startAt(t time.Time) string {
	return fmt.Sprintf("StartTime=now+%d", max(time.Until(t), 0)/time.Second)
}

func lasting(d time.Duration) string { return fmt.Sprintf("Duration=%d", d/time.Minute) }
