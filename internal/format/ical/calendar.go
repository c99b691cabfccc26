// Package ical reads an iCalendar file as the times that it marks present or away.
package ical

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/emersion/go-ical"

	"sublet/internal/format/fileio"
	"sublet/internal/format/table"
	"sublet/internal/model/timeline"
)

// Meaning is what the events of a calendar file say of the owner.
type Meaning uint8

// The meanings. An event is marked by X-SUBLET or CATEGORIES. Whatever the file
// means, one that is marked "present" is present and one that has
// X-SUBLET:ignore is left out.
const (
	// AsMarked takes an event as present unless it is marked "away".
	AsMarked Meaning = iota
	// SurelyPresent takes every event as present.
	SurelyPresent
	// LikelyAway takes an event as away unless it is marked "present".
	LikelyAway

	ignored
)

const propSublet = "X-SUBLET"

// Read reads an iCalendar file, and returns the occurrences that share
// an instant with the window, uncut. Whole days, and times that name no zone,
// are in zone.
func Read(source fileio.Source, meaning Meaning, window timeline.Span, zone *time.Location) (timeline.Calendar, error) {
	calendars, err := decodeCalendars(source)
	if err != nil {
		return nil, err
	}
	// No event starts after the last year that a file may name.
	window.End = timeline.Earlier(window.End, time.Date(table.LastYear+1, 1, 1, 0, 0, 0, 0, time.UTC))
	r := calendarReader{
		meaning: meaning, window: window, local: offsetsOf(zone), definitions: map[string]*ical.Component{},
		zones: map[string]zoneOffsets{}, moved: map[string]instanceSet{}, schedules: map[string]*timeline.Schedule{},
	}
	for _, event := range r.current(r.collect(calendars)) {
		if err := r.add(event); err != nil {
			return nil, fmt.Errorf("%s: event %.60q, %.30s: %w", source.Name, cmp.Or(propText(event, ical.PropSummary), propText(event, ical.PropUID)),
				cmp.Or(propText(event, ical.PropDateTimeStart), "with no start"), err)
		}
	}
	var calendar timeline.Calendar
	for _, location := range slices.Sorted(maps.Keys(r.schedules)) {
		s := r.schedules[location]
		calendar = append(calendar, timeline.Schedule{Location: location, Present: timeline.Merge(s.Present), Away: timeline.Merge(s.Away)})
	}
	return calendar, nil
}

// calendarReader turns one file's events into schedules.
type calendarReader struct {
	meaning Meaning
	window  timeline.Span
	local   zoneOffsets
	// definitions and zones are by TZID.
	definitions map[string]*ical.Component
	zones       map[string]zoneOffsets
	// moved is by UID, and holds the instances that another event replaces.
	moved map[string]instanceSet
	// schedules are by location. Their spans are not merged yet.
	schedules map[string]*timeline.Schedule
	work      recurrenceWork
}

// collect notes the zones, and returns the events. Instances come first, since a
// series must know which of its own they replace.
func (r *calendarReader) collect(calendars []*ical.Calendar) []*ical.Component {
	var instances, series []*ical.Component
	for _, calendar := range calendars {
		for _, child := range calendar.Children {
			if strings.EqualFold(propText(calendar.Component, ical.PropMethod), "CANCEL") {
				child.Props.SetText(ical.PropStatus, string(ical.EventCancelled))
			}
			rejoinZoneNames(child)
			switch {
			case child.Name == ical.CompTimezone:
				r.definitions[propText(child, ical.PropTimezoneID)] = child
			case child.Name != ical.CompEvent:
			case child.Props.Get(ical.PropRecurrenceID) != nil:
				instances = append(instances, child)
			default:
				series = append(series, child)
			}
		}
	}
	return append(instances, series...)
}

func isCancelled(event *ical.Component) bool {
	status := strings.ToUpper(propText(event, ical.PropStatus))
	return status == "CANCELLED" || status == "CANCELED"
}

func (r *calendarReader) add(event *ical.Component) error {
	uid := propText(event, ical.PropUID)
	moved := r.moved[uid]
	if id := event.Props.Get(ical.PropRecurrenceID); id != nil {
		if err := r.noteMoved(uid, id); err != nil {
			return err
		}
		// Some programs copy the rule of the series into its instances.
		event.Props.Del(ical.PropRecurrenceRule)
		event.Props.Del(ical.PropRecurrenceDates)
		event.Props.Del(ical.PropExceptionDates)
		moved = nil
	}
	if isCancelled(event) {
		return nil
	}
	meaning, err := r.meaning.of(event)
	if err != nil || meaning == ignored {
		return err
	}
	spans, err := r.occurrences(event, moved)
	if err != nil || len(spans) == 0 {
		return err
	}
	location := propText(event, ical.PropLocation)
	if r.schedules[location] == nil {
		r.schedules[location] = &timeline.Schedule{}
	}
	s := r.schedules[location]
	if meaning == LikelyAway {
		s.Away = append(s.Away, spans...)
	} else {
		s.Present = append(s.Present, spans...)
	}
	return nil
}

func (r *calendarReader) noteMoved(uid string, id *ical.Prop) error {
	if id.Params.Get(ical.ParamRange) != "" {
		return errors.New("RECURRENCE-ID with RANGE is not supported; end the series there, and start another")
	}
	at, err := r.moment(id, id.Value)
	if err != nil || uid == "" {
		return err
	}
	if r.moved[uid] == nil {
		r.moved[uid] = instanceSet{}
	}
	r.moved[uid].add(at)
	return nil
}

// of returns what an event means in a file of this meaning.
func (m Meaning) of(event *ical.Component) (Meaning, error) {
	var marks []string
	switch mark := strings.ToLower(propText(event, propSublet)); mark {
	case "ignore":
		return ignored, nil
	case "present", "away":
		marks = []string{mark}
	case "":
		for _, categories := range event.Props.Values(ical.PropCategories) {
			for category := range strings.SplitSeq(strings.ToLower(categories.Value), ",") {
				marks = append(marks, strings.TrimSpace(category))
			}
		}
	default:
		return m, fmt.Errorf("%s is %.40q; it should be present, away or ignore", propSublet, mark)
	}
	if m != SurelyPresent && !slices.Contains(marks, "present") && (m == LikelyAway || slices.Contains(marks, "away")) {
		return LikelyAway, nil
	}
	return SurelyPresent, nil
}

// occurrences returns the times of an event that touch the window.
func (r *calendarReader) occurrences(event *ical.Component, moved instanceSet) ([]timeline.Span, error) {
	start, length, err := r.firstOccurrence(event)
	if err != nil {
		return nil, err
	}
	excluded := instanceSet{}
	for prop, value := range propList(event, ical.PropExceptionDates) {
		at, err := r.moment(prop, value)
		if err != nil {
			return nil, err
		}
		excluded.add(at)
	}
	var spans []timeline.Span
	occur := func(at moment, length eventLength) {
		if span := length.from(at); !span.Clip(r.window).Empty() && !excluded.has(at) && !moved.has(at) {
			spans = append(spans, span)
		}
	}
	for prop, value := range propList(event, ical.PropRecurrenceDates) {
		at, own, err := r.extraOccurrence(prop, value, start, length)
		if err == nil {
			err = r.work.count()
		}
		if err != nil {
			return nil, err
		}
		occur(at, own)
	}
	err = r.work.repeat(event, start, r.window.End, func(at moment) { occur(at, length) })
	return spans, err
}
