package agent

import (
	"reflect"
	"time"

	"sublet/internal/model/health"
	"sublet/internal/model/timeline"
)

const (
	// calendarEvery is how soon an edited calendar takes effect.
	calendarEvery = 30 * time.Minute
	calendarDays  = 60
)

// readCalendar returns what the calendars mark from today on.
func (o *Options) readCalendar(now time.Time, zone *time.Location) (timeline.Calendar, error) {
	if o.Calendar == nil {
		return nil, nil
	}
	return o.Calendar(timeline.Span{Start: timeline.Midnight(now, 0, zone), End: timeline.Midnight(now, calendarDays, zone)})
}

// refreshCalendar reads the calendars again now and then. If they cannot be read,
// what they last said holds.
func (a *agent) refreshCalendar() {
	if a.Calendar == nil || a.clocks.Up < a.calendarDue {
		return
	}
	a.calendarDue = a.clocks.Up + calendarEvery
	now, zone := a.now(), a.Policy.Zone
	a.background(func() func() {
		calendar, err := a.readCalendar(now, zone)
		return func() {
			a.warnOf(err, health.StaleCalendar)
			if err == nil && !reflect.DeepEqual(calendar, a.Policy.Calendar) {
				a.Policy.Calendar = calendar
				a.relearn()
			}
		}
	})
}
