package agent

import (
	"time"

	"sublet/internal/host/guest"
)

const (
	behindGreeter = "a login screen is in front, whose input only root or the input group can see"
	// greeterTolerance is how much of the snapshot may be out of memory behind a
	// greeter. The desktop's own programs move that much.
	greeterTolerance = 32 << 20
	// limitEvery is short, because the greeter itself takes free memory as it starts.
	limitEvery = 2 * time.Second
)

// greeter is how a guest is lent to while a login screen hides the owner's input.
// A return is then seen only after the password, so the guest may take nothing
// that would have to be restored.
type greeter struct {
	// limited is the guest, if the kernel can hold it to free memory.
	limited *guest.Guest
	// inForce is set if the guest's last limit was for a greeter, and due is when to
	// work that out again, by the awake clock.
	inForce bool
	due     time.Duration
}

func (a *agent) openGreeter() {
	if own, ok := a.tenant.guest.(*guest.Guest); ok && guest.KernelLimitsMemory() {
		a.greeter.limited = own
	}
}

// greeterBlindness makes presence unknown for a guest that cannot be limited.
func (a *agent) greeterBlindness() string {
	if a.watch.reading.Greeter && a.displaces() && (a.greeter.limited == nil || a.images.stand != nil) {
		return behindGreeter
	}
	return ""
}

// memoryLimit returns the limit to run the guest with now. It reports false, and
// holds off lending, if there is no room.
func (a *agent) memoryLimit() (guest.Memory, bool) {
	g, before := &a.greeter, a.greeter.inForce
	g.inForce = a.watch.reading.Greeter && g.limited != nil
	if !g.inForce {
		return a.GuestMemory, true
	}
	if !before {
		a.say("The guest may use only free memory while %s.", behindGreeter)
		a.undoDisplacement()
	}
	g.due = a.watch.clocks.awake + limitEvery
	limit, fits := g.limited.WithinFree(a.GuestMemory)
	if !fits {
		a.holdOff("no memory is free, and "+behindGreeter, overMemoryWait)
	}
	return limit, fits
}

// undoDisplacement ends a lease that had already pushed the owner's memory out. The
// next one begins once that is back.
func (a *agent) undoDisplacement() {
	if a.loan.snapshot == nil {
		return
	}
	measure := a.loan.snapshot.Missing
	if own, ok := a.loan.snapshot.(ownSnapshot); ok {
		// An ordinary user cannot check the system's libraries.
		measure = own.Displaced
	}
	a.background(func() func() {
		missing, err := measure(a.life)
		return func() {
			if (err != nil || missing > greeterTolerance) && a.greeter.inForce && !a.state.Settled() {
				a.holdOff(behindGreeter, pulse)
			}
		}
	})
}

// tendGreeter keeps a running guest's limit in line with the screen and with what is free.
func (a *agent) tendGreeter() {
	g, shown := &a.greeter, a.watch.reading.Greeter
	if a.loan.open && g.limited != nil && (shown != g.inForce || shown && a.watch.clocks.awake >= g.due) {
		a.runGuest()
		a.reconsider()
	}
}

// memoryNow is memoryMode, allowing for a greeter.
func (a *agent) memoryNow() (mode, sentence string) {
	mode, sentence = a.memoryMode()
	if mode != "" && a.watch.reading.Greeter && a.greeter.limited != nil {
		return "free", "The guest may use only free memory, because " + behindGreeter + "."
	}
	return mode, sentence
}
