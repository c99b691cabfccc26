package ical

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/emersion/go-ical"
)

// sameExport is how far apart the stamps of one export's events may lie.
const sameExport = time.Minute

// revision tells the versions of one event apart (RFC 5546, section 2.1.5).
type revision struct {
	sequence int
	stamp    time.Time
}

func revisionOf(event *ical.Component) revision {
	sequence, _ := strconv.Atoi(propText(event, ical.PropSequence))
	stamp, _ := parseMoment(cmp.Or(propText(event, ical.PropLastModified), propText(event, ical.PropDateTimeStamp)), nil)
	return revision{sequence, stamp.clock}
}

func (a revision) compare(b revision) int {
	return cmp.Or(cmp.Compare(a.sequence, b.sequence), a.stamp.Compare(b.stamp))
}

// overrules is false for events that only share a UID, as in a timetable that gives
// all its classes one.
func (a revision) overrules(b revision) bool {
	return a.sequence > b.sequence || !b.stamp.IsZero() && a.stamp.Sub(b.stamp) > sameExport
}

// eventKey names a series, or one of its instances by the instant that it replaces.
type eventKey struct {
	uid      string
	instance time.Time
}

func (r *calendarReader) keyOf(event *ical.Component) eventKey {
	key := eventKey{uid: propText(event, ical.PropUID)}
	if id := event.Props.Get(ical.PropRecurrenceID); id != nil {
		// An error in it is reported when the event is added.
		if at, err := r.moment(id, id.Value); err == nil {
			key.instance = at.instant().UTC()
		}
	}
	return key
}

// current drops the events that a later version overrules, and the instances of a series
// that has been cancelled since.
func (r *calendarReader) current(events []*ical.Component) []*ical.Component {
	latest := map[eventKey]*ical.Component{}
	for _, event := range events {
		if key := r.keyOf(event); latest[key] == nil || revisionOf(event).compare(revisionOf(latest[key])) > 0 {
			latest[key] = event
		}
	}
	return slices.DeleteFunc(events, func(event *ical.Component) bool {
		key, own := r.keyOf(event), revisionOf(event)
		series := latest[eventKey{uid: key.uid}]
		return key.uid != "" && (revisionOf(latest[key]).overrules(own) || series != nil && isCancelled(series) && revisionOf(series).sequence > own.sequence)
	})
}
