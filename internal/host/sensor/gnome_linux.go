package sensor

import (
	"sync/atomic"
	"time"

	"github.com/godbus/dbus/v5"
)

// gnome reads Mutter's idle monitor. Mutter resets its idle time whenever any
// program's inhibitor comes or goes, but fires no watch then. So input is a watch
// that fires, and the idle time is believed only for the time that none was set.
type gnome struct{}

// mutterClient is one connection to the session's bus.
type mutterClient struct {
	feed *feed
	bus  *bus
	// mutter has the unique name of the Mutter that gave out the watch.
	mutter service
	// watch is 0 from when one fires until the next is set.
	watch uint32
	// unwatched is when the last watch fired. It is zero for a new Mutter.
	unwatched time.Time
	fired     atomic.Pointer[firing]
}

// firing is a WatchFired signal.
type firing struct {
	sender string
	watch  uint32
	at     time.Time
}

func (gnome) watch(f *feed) error {
	b, err := connectTo(f.ctx, f.place, mutterService, dbus.WithMatchInterface(mutterService.iface))
	if err != nil {
		return err
	}
	defer b.Close()
	c := &mutterClient{feed: f, bus: b, mutter: mutterService}
	b.observe(func(signal busSignal) {
		if signal.member == "WatchFired" && len(signal.body) == 1 {
			watch, _ := signal.body[0].(uint32)
			c.fired.Store(&firing{signal.sender, watch, time.Now()})
		}
	})
	return b.poll(f, "Mutter is not running", c.look)
}

func (c *mutterClient) look() (period, error) {
	if fired := c.fired.Swap(nil); fired != nil && fired.sender == c.mutter.name && fired.watch == c.watch {
		c.watch, c.unwatched = 0, fired.at
		if !c.feed.set.power.explains(fired.at) {
			c.feed.claims(fired.at)
		}
		// While the owner is busy, a new watch would fire at once.
		return inputPeriod, nil
	}
	owner, err := c.bus.owner(mutterService)
	if err != nil {
		return period{}, err
	}
	if owner != c.mutter.name {
		c.mutter.name, c.watch, c.unwatched = owner, 0, time.Time{}
	}
	if c.watch == 0 {
		err = c.setWatch()
	} else {
		// The answer shows that Mutter has not hung.
		_, _, err = c.lastReset()
	}
	if err == nil {
		c.feed.works("Mutter's idle monitor")
	}
	return slowPeriod, err
}

// setWatch sets a watch, and accounts for the time in which there was none.
func (c *mutterClient) setWatch() error {
	if err := c.bus.call(c.mutter, "AddUserActiveWatch").Store(&c.watch); err != nil {
		return err
	}
	earliest, latest, err := c.lastReset()
	switch {
	case err != nil:
		return err
	case c.unwatched.IsZero():
		c.feed.assumes(latest)
	case earliest.Sub(c.unwatched) > rounding:
		c.feed.claims(latest)
	}
	return nil
}

// lastReset brackets the moment from which Mutter counts its idle time.
func (c *mutterClient) lastReset() (earliest, latest time.Time, err error) {
	return bracket(func() (time.Duration, error) {
		var millis uint64
		err := c.bus.call(c.mutter, "GetIdletime").Store(&millis)
		return time.Duration(millis) * time.Millisecond, err
	})
}
