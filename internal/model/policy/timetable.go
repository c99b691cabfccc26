package policy

import (
	"time"

	"sublet/internal/model/timeline"
)

// timetableHorizon is how far ahead an opening is looked for. Daylight saving
// can skip a short one, so a week is not enough.
const timetableHorizon = 2*timeline.Week + timeline.Day

// timetable never lends in office hours, or a lead before them, and learns
// nothing. The office is open whenever the local clock shows its hours: an hour
// that daylight saving repeats counts twice, and one that it skips not at all.
type timetable struct {
	office Office
	zone   *time.Location
}

func (timetable) Observe(timeline.Segment) {}

// first returns when the office is next open, or next shut. If that is past the
// horizon, it returns the horizon and false.
func (t timetable) first(from time.Time, open bool) (time.Time, bool) {
	ahead := timeline.Span{Start: from, End: from.Add(timetableHorizon)}
	for stretch := range timeline.Stretches(ahead, t.zone) {
		if l := t.office.next(stretch.From, stretch.To, open); l < stretch.To {
			return timeline.Later(from, stretch.Time(l)), true
		}
	}
	return ahead.End, false
}

func (t timetable) Decide(q Query) Verdict {
	opens, _ := t.first(q.Now, true)
	if reclaim := opens.Add(-q.Lead); reclaim.After(q.Now) {
		return Verdict{Lend: true, Until: reclaim}
	}
	closes, _ := t.first(opens, false)
	return Verdict{Until: closes}
}

func (t timetable) Explain(q Query) Explanation {
	opens, ever := t.first(q.Now, true)
	if !ever {
		return Explanation{Because: "no office hours are set"}
	}
	if opens.After(q.Now) {
		return Explanation{Because: "office hours start at " + timeline.SayTime(opens, q.Now, t.zone), Return: opens}
	}
	closes, ever := t.first(q.Now, false)
	if !ever {
		return Explanation{Because: "office hours take up the whole week"}
	}
	return Explanation{Because: "office hours last until " + timeline.SayTime(closes, q.Now, t.zone)}
}
