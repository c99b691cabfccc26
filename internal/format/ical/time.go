package ical

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/emersion/go-ical"

	"sublet/internal/model/timeline"
)

// firstCalendarYear is where Outlook starts its zones' rules. Apple dates a
// birthday with no year a little after it, and some programs start in the year 1.
const firstCalendarYear = 1601

// moment is a date or a time as a calendar gives it.
type moment struct {
	// clock shows in UTC what the zone's clock shows.
	clock time.Time
	zone  zoneOffsets
	// A date has no time of day, and a floating moment named no zone.
	date, floating bool
}

func (m moment) instant() time.Time { return m.zone.instant(m.clock) }

// parseMoment reads 20250331, 20250331T091500 or 20250331T091500Z, with or
// without the hyphens and colons of RFC 3339. One with no Z floats in zone.
func parseMoment(text string, zone zoneOffsets) (moment, error) {
	bare := strings.ReplaceAll(strings.Replace(strings.ToUpper(strings.TrimSpace(text)), "-", "", 2), ":", "")
	bare, utc := strings.CutSuffix(bare, "Z")
	m := moment{zone: zone, date: len(bare) == len("20060102"), floating: true}
	if m.date {
		bare += "T000000"
	} else if utc {
		m.zone, m.floating = offsetsOf(time.UTC), false
	}
	var err error
	if m.clock, err = time.Parse("20060102T150405", bare); err != nil {
		return m, fmt.Errorf("%.40q is not a date or a time; write it like 20250331 or 20250331T091500", text)
	}
	for m.clock.Year() < firstCalendarYear {
		// Dates and weekdays repeat every 400 years.
		m.clock = m.clock.AddDate(400, 0, 0)
	}
	return m, nil
}

// moment reads one value of a property, in the zone that the property names.
func (r *calendarReader) moment(prop *ical.Prop, value string) (moment, error) {
	m, err := parseMoment(value, r.local)
	// A comma in a name that is not quoted makes a list of it.
	if tzid := strings.TrimSpace(unescape(strings.Join(prop.Params.Values(ical.ParamTimezoneID), ","))); err == nil && tzid != "" && m.floating && !m.date {
		m.zone, err = r.zone(tzid)
		m.floating = false
	}
	if err != nil {
		return m, fmt.Errorf("%s: %w", prop.Name, err)
	}
	return m, nil
}

// eventLength is a number of calendar days, and then of seconds. It can be
// longer than a time.Duration.
type eventLength struct{ days, seconds int64 }

func (l eventLength) from(start moment) timeline.Span {
	end := start.zone.instant(start.clock.AddDate(0, 0, int(l.days)))
	return timeline.Span{Start: start.instant(), End: time.Unix(end.Unix()+l.seconds, 0).UTC()}
}

func lengthBetween(start, end moment) (eventLength, error) {
	if end.floating {
		end.zone = start.zone
	}
	seconds := end.instant().Unix() - start.instant().Unix()
	switch {
	case seconds < 0:
		return eventLength{}, errors.New("it ends before it starts")
	case start.date && end.date:
		// Some programs give a single day the same end as start.
		return eventLength{days: max(1, (end.clock.Unix()-start.clock.Unix())/timeline.DaySeconds)}, nil
	}
	return eventLength{seconds: seconds}, nil
}

// parseLength keeps days apart from hours, as ical.Prop.Duration does not: a
// day in which the clocks change has 23 hours or 25.
func parseLength(text string) (eventLength, error) {
	parts := lengthText.FindStringSubmatch(strings.ToUpper(strings.TrimSpace(text)))
	if parts == nil || strings.Join(parts[1:], "") == "" {
		return eventLength{}, fmt.Errorf("%.40q is not a length; write it like PT1H30M or P2D", text)
	}
	var n [6]int64
	for i := 1; i < len(n); i++ {
		n[i], _ = strconv.ParseInt(parts[i], 10, 64)
	}
	return eventLength{7*n[1] + n[2], 3600*n[3] + 60*n[4] + n[5]}, nil
}

var lengthText = regexp.MustCompile(`^\+?P(?:(\d{1,5})W)?(?:(\d{1,6})D)?(?:T(?:(\d{1,9})H)?(?:(\d{1,9})M)?(?:(\d{1,9})S)?)?$`)

func (r *calendarReader) firstOccurrence(event *ical.Component) (start moment, length eventLength, err error) {
	prop := event.Props.Get(ical.PropDateTimeStart)
	if prop == nil {
		return start, length, errors.New("it has no DTSTART")
	}
	if start, err = r.moment(prop, prop.Value); err != nil {
		return start, length, err
	}
	if prop := event.Props.Get(ical.PropDateTimeEnd); prop != nil {
		end, err := r.moment(prop, prop.Value)
		if err == nil {
			length, err = lengthBetween(start, end)
		}
		return start, length, err
	}
	if prop := event.Props.Get(ical.PropDuration); prop != nil {
		if length, err = parseLength(prop.Value); err != nil {
			return start, length, fmt.Errorf("DURATION: %w", err)
		}
	}
	if start.date && length == (eventLength{}) {
		length.days = 1
	}
	return start, length, nil
}

// extraOccurrence reads a value of RDATE. What that leaves out, be it the zone,
// the time of day or the length, is as in the first occurrence.
func (r *calendarReader) extraOccurrence(prop *ical.Prop, value string, first moment, length eventLength) (moment, eventLength, error) {
	from, to, isPeriod := strings.Cut(value, "/")
	at, err := r.moment(prop, from)
	if err != nil {
		return at, length, err
	}
	if at.date {
		at.clock, at.date = at.clock.Add(first.clock.Sub(first.clock.Truncate(timeline.Day))), first.date
	}
	if at.floating {
		at.zone = first.zone
	}
	if !isPeriod {
		return at, length, nil
	}
	if strings.ContainsAny(to, "Pp") {
		length, err = parseLength(to)
		return at, length, err
	}
	end, err := r.moment(prop, to)
	if err == nil {
		length, err = lengthBetween(at, end)
	}
	return at, length, err
}

// instanceSet holds instances of a series, as EXDATE and RECURRENCE-ID name
// them. Programs do not all name them in the form of the series' own start, so
// a date stands for any time in it, and midnight in any zone for its day.
type instanceSet map[instanceKey]bool

type instanceKey struct {
	form    uint8
	seconds int64
}

const (
	byDate = iota
	byMidnight
	byClock
	byInstant
)

func (m moment) day() int64 { return m.clock.Truncate(timeline.Day).Unix() }

func (s instanceSet) add(m moment) {
	switch {
	case m.date:
		s[instanceKey{byDate, m.day()}] = true
		return
	case m.floating:
		s[instanceKey{byClock, m.clock.Unix()}] = true
	default:
		s[instanceKey{byInstant, m.instant().Unix()}] = true
	}
	if m.clock.Unix() == m.day() {
		s[instanceKey{byMidnight, m.day()}] = true
	}
}

func (s instanceSet) has(m moment) bool {
	if len(s) == 0 {
		return false
	}
	return s[instanceKey{byDate, m.day()}] || s[instanceKey{byClock, m.clock.Unix()}] ||
		s[instanceKey{byInstant, m.instant().Unix()}] || m.date && s[instanceKey{byMidnight, m.day()}]
}
