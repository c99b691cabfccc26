package hub

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"sublet/internal/hub/store"
	"sublet/internal/hubapi"
	"sublet/internal/model/forecast/hazard"
	"sublet/internal/model/lease"
	"sublet/internal/model/placement"
	"sublet/internal/model/timeline"
)

const (
	relearnEvery = time.Hour
	// restAfterLearning keeps a room whose agents are catching up from taking more
	// than a twentieth of a core.
	restAfterLearning = 20
)

// room is a room's settings, which are never changed, and what is known of it.
type room struct {
	store.Room
	*study
}

// study is what the hub has learned of one room.
type study struct {
	// learning is held while a lesson is made.
	learning sync.Mutex
	lesson   atomic.Pointer[lesson]
	// behind is set when much history has come since the lesson was begun.
	behind atomic.Bool

	// crowd is nil until the room has agents.
	crowd    atomic.Pointer[hazard.Room]
	advice   atomic.Pointer[hazard.Advice]
	arrivals atomic.Int64
	// pooled is when the crowd last learned. Only learnRooms uses it.
	pooled time.Time

	week atomic.Pointer[week]
}

// lesson is one reading of a room's history.
type lesson struct {
	*placement.Room
	// pooled is all that a user may learn of a private room, and nil if that is nothing.
	pooled *placement.Room
	at     time.Time
	took   time.Duration
}

// stale reports whether the room should be learned again.
func (s *study) stale(now time.Time) bool {
	l := s.lesson.Load()
	return l == nil || now.Sub(l.at).Abs() > relearnEvery || s.behind.Load() && now.Sub(l.at) >= restAfterLearning*l.took
}

// trace reads the history of some machines.
func (h *Hub) trace(ctx context.Context, machines []*machine, since, now time.Time) (timeline.Trace, error) {
	var trace timeline.Trace
	for _, m := range machines {
		record, err := h.store.Record(m.ID, timeline.Span{Start: since, End: now})
		if err = errors.Join(err, ctx.Err()); err != nil {
			return nil, err
		}
		if len(record.Presences) > 0 {
			trace = append(trace, record.Machine(m.Name, now))
		}
	}
	return trace, nil
}

// learned returns the room's lesson, and makes a new one if it is stale. While
// another caller does that, the old one serves.
func (h *Hub) learned(ctx context.Context, g group) (*lesson, error) {
	if old := g.lesson.Load(); old == nil {
		g.learning.Lock()
	} else if !g.stale(h.Now()) || !g.learning.TryLock() {
		return old, nil
	}
	defer g.learning.Unlock()
	if now, began := h.Now(), time.Now(); g.stale(now) {
		g.behind.Store(false)
		trace, err := h.trace(ctx, g.machines, timeline.Always().Start, now)
		if err != nil {
			g.behind.Store(true)
			return nil, err
		}
		learned := placement.Learn(trace, now, h.zoneOf(g))
		g.lesson.Store(&lesson{learned, learned.Pooled(hazard.MinRoom), now, time.Since(began)})
	}
	return g.lesson.Load(), nil
}

// learnRooms keeps every lesson fresh, so that requests seldom wait for one.
func (h *Hub) learnRooms(ctx context.Context) error {
	groups, err := h.groups()
	for i := 0; i < len(groups) && err == nil; i++ {
		if _, err = h.learned(ctx, groups[i]); err == nil {
			err = h.poolHabits(ctx, groups[i])
		}
	}
	return err
}

// poolHabits makes the head start of a room that has agents: once a day, and after
// each lesson for as long as there is none.
func (h *Hub) poolHabits(ctx context.Context, g group) error {
	if len(g.machines) < hazard.MinRoom || !slices.ContainsFunc(g.machines, func(m *machine) bool { return m.status != nil }) {
		g.crowd.Store(nil)
		g.advice.Store(nil)
		return nil
	}
	crowd, now := g.crowd.Load(), h.Now()
	if crowd == nil {
		crowd = hazard.NewRoom(hazard.DefaultWeights(), h.zoneOf(g))
	} else if now.Sub(g.pooled) < timeline.Day && (crowd.HeadStart() != nil || !g.lesson.Load().at.After(g.pooled)) {
		return nil
	}
	trace, err := h.trace(ctx, g.machines, now.Add(-(hazard.RoomDays+2)*timeline.Day), now)
	if err != nil {
		return err
	}
	crowd.Learn(trace, now)
	g.crowd.Store(crowd)
	g.pooled = now
	return nil
}

// takeCensus renews the advice that each room's agents are given.
func (h *Hub) takeCensus(context.Context) error {
	groups, err := h.groups()
	now := h.Now()
	for _, g := range groups {
		census := hazard.Census{Arrivals: int(g.arrivals.Swap(0))}
		for _, m := range g.machines {
			switch m.state(now) {
			case hubapi.Silent, hubapi.Imported, hubapi.State(lease.Unknown):
				continue
			case hubapi.State(lease.Present):
				census.Present++
			}
			census.Known++
		}
		if crowd := g.crowd.Load(); crowd != nil {
			g.advice.Store(crowd.Advise(census, now))
		}
	}
	return err
}

func (s *study) headStart() *hazard.HeadStart {
	if crowd := s.crowd.Load(); crowd != nil {
		return crowd.HeadStart()
	}
	return nil
}
