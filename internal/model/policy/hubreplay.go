package policy

import (
	"time"

	"sublet/internal/model/forecast/hazard"
	"sublet/internal/model/timeline"
)

// adviceDelay is how old a census is by the time that an agent acts on it: the
// reports take time to come in, and the answers to go out.
const adviceDelay = time.Minute

// replayedHub is what a hub says to one room, a day at a time.
type replayedHub struct {
	settings Settings
	members  timeline.Trace
	room     *hazard.Room

	day       timeline.Span
	headStart *hazard.HeadStart
	// advice is by minute of the day.
	advice []*hazard.Advice
}

func (s Settings) newHub(members timeline.Trace) *replayedHub {
	return &replayedHub{settings: s, members: members, room: hazard.NewRoom(s.Weights, s.Zone)}
}

func (h *replayedHub) begin(day timeline.Span) {
	h.day, h.advice = day, h.advice[:0]
	if h.settings.Advice {
		h.room.Learn(h.members, day.Start)
	} else if h.settings.HeadStart {
		h.room.LearnHabits(h.members, day.Start)
	}
	if h.settings.HeadStart {
		h.headStart = h.room.HeadStart()
	}
	if h.settings.Advice {
		first := day.Start.Add(-adviceDelay)
		counted := timeline.Span{Start: first.Add(-time.Minute), End: day.End.Add(-adviceDelay - time.Minute)}
		for i, census := range hazard.Censuses(h.members, counted) {
			h.advice = append(h.advice, h.room.Advise(census, first.Add(time.Duration(i)*time.Minute)))
		}
	}
}

func (h *replayedHub) adviceAt(now time.Time) *hazard.Advice {
	if len(h.advice) == 0 {
		return nil
	}
	return h.advice[min(max(0, int(now.Sub(h.day.Start)/time.Minute)), len(h.advice)-1)]
}

// enrolled is an agent's forecaster, with a hub that never goes down. What a Room
// yields passes its checks, so taking it cannot fail.
type enrolled struct {
	*hazard.Forecaster
	hub   *replayedHub
	taken *hazard.HeadStart
}

func (e *enrolled) Observe(segment timeline.Segment) {
	if e.taken != e.hub.headStart {
		e.taken = e.hub.headStart
		_ = e.TakeHeadStart(e.taken)
	}
	e.Forecaster.Observe(segment)
}

func (e *enrolled) Risk(now, idleSince time.Time, lead time.Duration) (float64, time.Time) {
	_ = e.TakeAdvice(e.hub.adviceAt(now), now)
	return e.Forecaster.Risk(now, idleSince, lead)
}

// enrolledForecasters gives each room of the trace a hub.
func (s Settings) enrolledForecasters(trace timeline.Trace) (forecaster func(i int) riskForecaster, begin func(timeline.Span)) {
	hubs := map[string]*replayedHub{}
	for room, members := range roomsOf(trace) {
		hubs[room] = s.newHub(members)
	}
	forecaster = func(i int) riskForecaster {
		return &enrolled{Forecaster: hazard.New(s.Weights, s.Zone), hub: hubs[timeline.Room(trace[i].Name)]}
	}
	return forecaster, func(day timeline.Span) {
		for _, hub := range hubs {
			hub.begin(day)
		}
	}
}

func roomsOf(trace timeline.Trace) map[string]timeline.Trace {
	rooms := map[string]timeline.Trace{}
	for _, machine := range trace {
		room := timeline.Room(machine.Name)
		rooms[room] = append(rooms[room], machine)
	}
	return rooms
}
