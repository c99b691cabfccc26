package policy

import (
	"time"

	"sublet/internal/model/forecast/week"
	"sublet/internal/model/timeline"
)

// hourly lends unless an hour from now to the end of the lead is forecast busy.
type hourly struct {
	*week.Record
	zone *time.Location
	// busy forecasts an hour from what was over before the hour now began.
	busy func(now, h week.Hour) bool
	// whyBusy words why an hour is busy, and whyIdle why none is.
	whyBusy func(hour string) string
	whyIdle string
}

func newTwoWeek(s Settings) Policy {
	record := week.NewRecord(s.Zone)
	return hourly{
		Record: record, zone: s.Zone, busy: record.TwoWeek,
		whyBusy: func(hour string) string {
			return "in one of the last two weeks you were here in the hour that starts at " + hour
		},
		whyIdle: "you were not here in the last two weeks",
	}
}

// hmmHours is a week, and the longest lead from its last hour, with an hour to
// spare for a change of the clocks.
const hmmHours = int((timeline.Week+MaxLead)/time.Hour) + 2

// newHMM forecasts each week from the two that ended on its Monday.
func newHMM(s Settings) Policy {
	var (
		record       = week.NewRecord(s.Zone)
		monday       week.Hour
		continuation []bool
	)
	return hourly{
		Record: record, zone: s.Zone,
		busy: func(now, h week.Hour) bool {
			if now.Monday() != monday {
				monday = now.Monday()
				continuation = record.HMM(monday, hmmHours, week.AllDay)
			}
			return h >= monday && int(h-monday) < len(continuation) && continuation[h-monday]
		},
		whyBusy: func(hour string) string {
			return "the pattern of your last two weeks has you here in the hour that starts at " + hour
		},
		whyIdle: "the pattern of your last two weeks has you away for the rest of this one",
	}
}

// firstBusy returns the first instant from now to limit that is in a busy hour.
func (p hourly) firstBusy(now, limit time.Time) (time.Time, bool) {
	current := week.HourAt(now, p.zone)
	for t := now; !t.After(limit); t = week.NextHour(t, p.zone) {
		if p.busy(current, week.HourAt(t, p.zone)) {
			return t, true
		}
	}
	return time.Time{}, false
}

// Decide answers for no longer than the hour, after which the forecast may change.
func (p hourly) Decide(q Query) Verdict {
	end := week.NextHour(q.Now, p.zone)
	back, found := p.firstBusy(q.Now, end.Add(q.Lead))
	if !found {
		return Verdict{Lend: true, Until: end}
	}
	if reclaim := back.Add(-q.Lead); reclaim.After(q.Now) {
		return Verdict{Lend: true, Until: reclaim}
	}
	return Verdict{Until: end}
}

func (p hourly) Explain(q Query) Explanation {
	back, found := p.firstBusy(q.Now, q.Now.Add(timeline.Week))
	if !found {
		return Explanation{Because: p.whyIdle}
	}
	start := week.HourStart(back, p.zone)
	why := Explanation{Because: p.whyBusy(timeline.SayTime(start, q.Now, p.zone))}
	if back.After(q.Now) {
		why.Return = back
	}
	return why
}
