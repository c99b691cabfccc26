package sensor

import (
	"cmp"
	"time"
)

const (
	// slowTimeout is the timer that tells whether input goes on.
	slowTimeout = time.Second
	// quickTimeout is the timer that, on alert, is nearly always waiting for input.
	quickTimeout = 10 * time.Millisecond
	// probeTimeout is the timer that is made anew to show that timers still run,
	// and probeWait is how long it is given.
	probeTimeout, probeWait = time.Millisecond, 50 * time.Millisecond
	// timerSlack allows for a compositor whose timer fires late.
	timerSlack = 250 * time.Millisecond
)

// probePeriod is how often a probe is made. On alert, that bounds how long a film
// that starts by itself can hide input.
func probePeriod() period { return period{5 * time.Second, 200 * time.Millisecond} }

// waylandSeat holds the objects of one seat. Zero means not made.
type waylandSeat struct {
	object, slow, quick, probe uint32
	// watched and probed are when the compositor was first known to have the slow
	// timer and the latest probe.
	watched, probed time.Time
	// idle is the slow timer's state, and used is set once there has been input.
	idle, used bool
}

// look brings the timers in line with the mode, takes in the events, and returns
// how soon to look again.
func (c *waylandClient) look() (period, error) {
	for name, seat := range c.seats {
		c.setTimers(name, seat)
	}
	// A compositor that has stalled may answer one request before it runs the timers
	// that are overdue, but not two in turn.
	asked := time.Now()
	if err := cmp.Or(c.roundTrip(), c.roundTrip()); err != nil {
		return period{}, err
	}
	next, film, probing := probePeriod(), "", false
	for _, seat := range c.seats {
		if seat.object == 0 {
			continue // It has only just been announced.
		}
		seat.watched, seat.probed = cmp.Or(seat.watched, time.Now()), cmp.Or(seat.probed, time.Now())
		input := asked.Add(-slowTimeout - timerSlack)
		switch {
		case seat.probe != 0 && asked.Sub(seat.probed) < probeWait:
			next, probing = period{probeWait, probeWait}, true
		case seat.probe != 0:
			c.feed.saw(asked)
			next.calm, film = min(next.calm, time.Second), ": a program keeps the screen on, which counts as presence"
		case !seat.idle:
			next.calm = min(next.calm, time.Second)
			if input.After(seat.watched) {
				seat.used = true
				c.feed.claims(input)
			}
		}
	}
	if len(c.seats) == 0 {
		c.feed.fail(absent("the compositor on %s has no seat", c.feed.place))
	} else if !probing || c.feed.hasAnswered() {
		// The first answer waits until it is known whether a film is on.
		c.feed.works("%s on %s%s", c.protocol, c.feed.place, film)
	}
	return next, nil
}

func (c *waylandClient) setTimers(name uint32, seat *waylandSeat) {
	if seat.object == 0 {
		seat.object = c.bind(name, "wl_seat")
		seat.slow = c.newTimer(seat, slowTimeout)
	}
	if seat.probe == 0 && time.Since(seat.probed) > c.feed.currentPeriod(probePeriod())/2 {
		seat.probe, seat.probed = c.newTimer(seat, probeTimeout), time.Time{}
	}
	switch alert := c.feed.alert(); {
	case alert && seat.quick == 0:
		seat.quick = c.newTimer(seat, quickTimeout)
	case !alert && seat.quick != 0:
		c.destroy(&seat.quick)
	}
}

func (c *waylandClient) newTimer(seat *waylandSeat, timeout time.Duration) uint32 {
	id := c.newID()
	millis := uint32(timeout.Milliseconds())
	if c.protocol == extIdle {
		c.send(c.notifier, 1, id, millis, seat.object) // get_idle_notification
	} else {
		c.send(c.notifier, 0, id, seat.object, millis) // get_idle_timeout
	}
	return id
}

func (c *waylandClient) destroy(timer *uint32) {
	c.send(*timer, 0)
	*timer = 0
}

func (c *waylandClient) handleTimer(e *waylandEvent) {
	resumed := e.opcode == 1
	for _, seat := range c.seats {
		if e.object == seat.slow {
			seat.idle = !resumed
		}
		switch {
		case resumed && (e.object == seat.slow || e.object == seat.quick):
			seat.used = true
			c.feed.claims(e.at)
		case e.object == seat.slow && seat.used:
			c.feed.claims(e.at.Add(-slowTimeout - timerSlack))
		case e.object == seat.probe:
			c.destroy(&seat.probe)
		}
	}
}
