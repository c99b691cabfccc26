package sensor

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// The two idle protocols differ only in the request that makes a timer. The
// second serves older Plasma and sway. Plasma on Wayland has no other way: it
// refuses GetSessionIdleTime on D-Bus.
const (
	extIdle = "ext_idle_notifier_v1"
	kdeIdle = "org_kde_kwin_idle"
)

// The objects that every connection makes first. The callback's number is free
// again once it has fired.
const (
	displayObject = iota + 1
	registryObject
	callbackObject
)

// wayland asks a compositor to say when a seat goes idle and when it resumes.
// It binds the first version of each protocol, in which an idle inhibitor, such
// as a film's, stops every timer. KWin then leaves an idle timer idle, whatever
// is typed. So silence proves nothing, unless a new timer still runs out.
type wayland struct{ machine }

// waylandClient is one connection.
type waylandClient struct {
	feed    *feed
	conn    net.Conn
	events  chan *waylandEvent
	wake    chan struct{}
	out     []byte
	lastID  uint32
	freeIDs []uint32

	globals  map[string]uint32
	seats    map[uint32]*waylandSeat
	protocol string
	notifier uint32
}

func (w wayland) watch(f *feed) error {
	conn, err := dial(f, f.place)
	if err != nil {
		return err
	}
	ctx, hangUp := context.WithCancel(f.ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	c := &waylandClient{
		feed: f, conn: conn, events: make(chan *waylandEvent, 64), wake: make(chan struct{}, 1),
		lastID: callbackObject, globals: map[string]uint32{}, seats: map[uint32]*waylandSeat{},
	}
	go c.read(ctx)
	if pid := peerPID(conn); pid != 0 && w.isGuest(pid) {
		return c.standBy()
	}
	if err := c.bindNotifier(); err != nil {
		return err
	}
	// Neither protocol tells how long the seat was idle before, so count from now.
	f.assumes(time.Now())
	return f.poll(c.wake, c.look)
}

// standBy waits for the end of a compositor that the guest started. To keep
// connecting to it while it is frozen would fill its backlog.
func (c *waylandClient) standBy() error {
	guests := gone("the compositor on %s is the guest's", c.feed.place)
	c.feed.fail(guests)
	c.feed.watchdog.Stop()
	<-c.events
	return guests
}

// peerPID returns the process that listens at the other end, or 0.
func peerPID(conn *net.UnixConn) (pid int) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			if peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
				pid = int(peer.Pid)
			}
		})
	}
	return pid
}

func (c *waylandClient) bindNotifier() error {
	c.send(displayObject, 1, registryObject) // wl_display.get_registry
	if err := c.roundTrip(); err != nil {
		return err
	}
	for _, protocol := range []string{extIdle, kdeIdle} {
		if name, ok := c.globals[protocol]; ok {
			c.protocol, c.notifier = protocol, c.bind(name, protocol)
			return nil
		}
	}
	return absent("the compositor on %s offers no idle protocol", c.feed.place)
}

// newID prefers a number that the compositor has freed, since its table of
// objects is as long as the highest number ever used.
func (c *waylandClient) newID() (id uint32) {
	if last := len(c.freeIDs) - 1; last >= 0 {
		id, c.freeIDs = c.freeIDs[last], c.freeIDs[:last]
		return id
	}
	c.lastID++
	return c.lastID
}

func (c *waylandClient) bind(name uint32, iface string) uint32 {
	id := c.newID()
	c.send(registryObject, 0, slices.Concat([]uint32{name}, waylandText(iface), []uint32{1, id})...)
	return id
}

func (c *waylandClient) send(object uint32, opcode uint16, args ...uint32) {
	c.out = appendWaylandRequest(c.out, object, opcode, args...)
}

// roundTrip sends what is queued, and handles events until the compositor has
// caught up.
func (c *waylandClient) roundTrip() error {
	c.send(displayObject, 0, callbackObject) // wl_display.sync
	_, err := c.conn.Write(c.out)
	c.out = c.out[:0]
	if err != nil {
		return err
	}
	for e := range c.events {
		if e.object == callbackObject {
			return nil
		}
		if err := c.handle(e); err != nil {
			return err
		}
	}
	return errConnectionLost
}

func (c *waylandClient) handle(e *waylandEvent) error {
	switch {
	case e.object == displayObject && e.opcode == 1: // delete_id
		if id := e.word(); id != callbackObject {
			c.freeIDs = append(c.freeIDs, id)
		}
	case e.object == displayObject: // error
		_, _ = e.word(), e.word()
		return fmt.Errorf("the compositor refused: %s", e.text())
	case e.object == registryObject && e.opcode == 0: // global
		name, iface := e.word(), e.text()
		c.globals[iface] = name
		if iface == "wl_seat" {
			c.seats[name] = &waylandSeat{}
			notify(c.wake)
		}
	case e.object == registryObject: // global_remove
		delete(c.seats, e.word())
	default:
		c.handleTimer(e)
	}
	return e.err
}

func (c *waylandClient) read(ctx context.Context) {
	defer notify(c.wake)
	defer close(c.events)
	for r := bufio.NewReader(c.conn); ; {
		e, err := readWaylandEvent(r)
		if err != nil {
			return
		}
		// These two only answer a request.
		news := e.object != callbackObject && (e.object != displayObject || e.opcode != 1)
		select {
		case c.events <- e:
		case <-ctx.Done():
			return
		}
		if news {
			notify(c.wake)
		}
	}
}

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
var probePeriod = period{5 * time.Second, 200 * time.Millisecond}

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
	next, film, probing := probePeriod, "", false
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
	if seat.probe == 0 && time.Since(seat.probed) > c.feed.currentPeriod(probePeriod)/2 {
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
