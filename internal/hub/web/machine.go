package web

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"sublet/internal/hubapi"
	"sublet/internal/model/timeline"
)

const daysShown = 14

type machinePage struct {
	hubapi.Machine
	Zone *time.Location
	Days []pastDay
	// Returns are those of the days shown, newest first.
	Returns []ownersReturn
	// Day is the last one shown, as a date field has it.
	Day string
	// Blank is set if nothing is known of those days.
	Blank bool
	// Period names the days. Later and Latest are empty on the latest page.
	Period, Earlier, Later, Latest string
}

// pastDay is one line of the timeline.
type pastDay struct {
	Label                          string
	Presences, Gaps, Lent, Offered lane
	Returns                        []ownersReturn
}

// ownersReturn is marked on its day's line, at X as a share of the width.
type ownersReturn struct {
	hubapi.Return
	X string
}

// Verdict says what the lease before it meant for the owner.
func (r ownersReturn) Verdict() string {
	switch {
	case r.Disturbed && r.Unused:
		return "would have been disturbed"
	case r.Disturbed:
		return "disturbed"
	default:
		return "not disturbed"
	}
}

// Detail gives the times behind the verdict.
func (r ownersReturn) Detail() string {
	what := "The guest stopped"
	if r.Unused {
		what = "Nothing ran, and the offer ended"
	}
	if early := r.At.Sub(r.LeaseEnd).Round(time.Second); early > 0 {
		return fmt.Sprintf("%s at %s, %s before", what, r.LeaseEnd.Format(time.TimeOnly), sayLength(timeline.Seconds(early)))
	}
	return what + " at the return itself"
}

// lane is some spans of one day. Its path is in minutes of the local clock.
type lane struct {
	Path  string
	Total timeline.Seconds
}

func showMachine(req *pageRequest) error {
	name := req.r.Form.Get("name")
	matches, err := req.hub.Search(req.caller, name)
	switch {
	case err != nil:
		return err
	case len(matches) > 1:
		return req.render(http.StatusOK, "matches", "Machines", matches)
	case len(matches) == 1:
		name = matches[0]
	}
	until, err := req.until(name)
	if err != nil {
		return err
	}
	// One more day is read, so that the first one shown is whole.
	history, err := req.hub.History(req.caller, name, (daysShown+1)*timeline.Day, until)
	if err != nil {
		return err
	}
	page := machinePage{Machine: history.Machine, Zone: history.Window.End.Location()}
	page.Blank = len(history.Presences)+len(history.Gaps)+len(history.Lent)+len(history.Offered) == 0
	last := history.Window.End.Add(-time.Nanosecond)
	midnight := func(days int) time.Time { return timeline.Midnight(last, days, page.Zone) }
	for n := 1 - daysShown; n <= 0; n++ {
		day := timeline.Span{Start: midnight(n), End: midnight(n + 1)}.In(page.Zone)
		shown := pastDay{
			Label: day.Start.Format("Mon 2 Jan"), Presences: laneOf(history.Presences, day), Gaps: laneOf(history.Gaps, day),
			Lent: laneOf(history.Lent, day), Offered: laneOf(history.Offered, day),
		}
		for _, each := range history.Returns {
			if day.Contains(each.At) {
				shown.Returns = append(shown.Returns, ownersReturn{each, fmt.Sprintf("%.2f%%", float64(60*each.At.Hour()+each.At.Minute())/14.4)})
			}
		}
		page.Days, page.Returns = append(page.Days, shown), append(page.Returns, shown.Returns...)
	}
	slices.Reverse(page.Returns)
	page.Day = last.Format(time.DateOnly)
	page.Period = page.Days[0].Label + " to " + last.Format("Mon 2 Jan 2006")
	upTo := func(t time.Time) string { return link("/machine", url.Values{"name": {name}, "until": {stamp(t)}}) }
	page.Earlier = upTo(midnight(1 - daysShown))
	if !until.IsZero() {
		page.Latest = link("/machine", url.Values{"name": {name}})
		page.Later = upTo(midnight(1 + daysShown))
		if midnight(1 + daysShown).After(req.hub.Now()) {
			page.Later = page.Latest
		}
	}
	return req.render(http.StatusOK, "machine", name, page)
}

// until returns where the timeline ends: at the time in a link, or with a day that was typed.
func (req *pageRequest) until(machine string) (time.Time, error) {
	text := req.r.Form.Get("day")
	if text == "" {
		return req.instant("until")
	}
	latest, err := req.hub.History(req.caller, machine, time.Second, time.Time{})
	if err != nil {
		return time.Time{}, err
	}
	day, err := time.ParseInLocation(time.DateOnly, text, latest.Window.End.Location())
	if err != nil {
		return day, hubapi.Refuse(http.StatusUnprocessableEntity, "the day must be a date like 2030-01-31, and not %.30q", text)
	}
	return timeline.Midnight(day, 1, day.Location()), nil
}

func laneOf(spans timeline.Spans, day timeline.Span) lane {
	minute := func(t time.Time) int {
		if t = t.In(day.Start.Location()); t.Equal(day.End) {
			return 24 * 60
		}
		return 60*t.Hour() + t.Minute()
	}
	var path strings.Builder
	spans = spans.Clip(day)
	drawn := 0
	for _, span := range spans {
		// The shortest span still shows, and many in one minute are drawn once.
		from := minute(span.Start)
		if to := max(minute(span.End), from+2); to != drawn {
			fmt.Fprintf(&path, "M%d 0H%dV1H%dz", from, to, from)
			drawn = to
		}
	}
	return lane{path.String(), timeline.Seconds(spans.Duration())}
}
