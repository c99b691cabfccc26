package agent

import (
	"time"

	"sublet/internal/format/report"
	"sublet/internal/host/guest"
	"sublet/internal/host/workingset"
	"sublet/internal/model/health"
)

const (
	behindGreeter = "a login screen is in front, whose input only root or the input group can see"
	// greeterTolerance is how much of the snapshot may be out of memory behind a
	// greeter. The desktop's own programs move that much.
	greeterTolerance = 32 << 20
	// limitEvery is short, because the greeter itself takes free memory as it starts.
	limitEvery = 2 * time.Second
)

// resolveMemory returns the limit that a setting means for this user here, and
// a phrase that completes "the guest may use".
func resolveMemory(setting guest.Memory) (guest.Memory, string) {
	restorable, _ := workingset.CanRestoreProcesses()
	return setting.Resolve(restorable)
}

// checkMemory says how much memory `sublet run` would give a guest, and why.
func checkMemory(setting guest.Memory) health.Check {
	limit, phrase := resolveMemory(setting)
	if limit == guest.SpareMemory() {
		phrase += "; that is " + report.Bytes(guest.SpareBytes()) + " now"
	}
	return health.Found("guest-memory", health.Works, "a guest may use %s", phrase)
}

func (g *guestState) memorySentence() string { return "The guest may use " + g.memoryPhrase + "." }

// memoryMode returns "all", "spare", "free" or a size, and a sentence that says why.
// Both are empty with no guest, and for a batch system, which sets its own limits.
func (a *agent) memoryMode() (mode, sentence string) {
	switch {
	case a.guest.memoryPhrase == "":
		return "", ""
	case a.sensed.reading.Greeter && a.guest.withinFree != nil:
		return "free", "The guest may use only free memory, because " + behindGreeter + "."
	}
	return a.GuestMemory.String(), a.guest.memorySentence()
}

// greeter tracks the lending while a login screen hides the owner's input.
// A return is then seen only after the password, so the guest may take nothing
// that would have to be restored.
type greeter struct {
	// inForce is set if the guest's last limit was for a greeter, and due is when to
	// work that out again, by the awake clock.
	inForce bool
	due     time.Duration
}

// greeterBlindness makes presence unknown for a guest that cannot be limited.
func (a *agent) greeterBlindness() string {
	if a.sensed.reading.Greeter && a.displaces() && (a.guest.withinFree == nil || a.images.store != nil) {
		return behindGreeter
	}
	return ""
}

// memoryLimit returns the limit to run the guest with now. It reports false, and
// holds off lending, if there is no room.
func (a *agent) memoryLimit() (guest.Memory, bool) {
	g, before := &a.greeter, a.greeter.inForce
	g.inForce = a.sensed.reading.Greeter && a.guest.withinFree != nil
	if !g.inForce {
		return a.GuestMemory, true
	}
	if !before {
		a.notifyf("The guest may use only free memory while %s.", behindGreeter)
		a.undoDisplacement()
	}
	g.due = a.clocks.Awake + limitEvery
	limit, fits := a.guest.withinFree(a.GuestMemory)
	if !fits {
		a.holdOff("no memory is free, and "+behindGreeter, overMemoryWait)
	}
	return limit, fits
}

// undoDisplacement ends a lease that had already pushed the owner's memory out. The
// next one begins once that is back.
func (a *agent) undoDisplacement() {
	if a.lease.snapshot == nil {
		return
	}
	measure := a.lease.snapshot.Missing
	if own, ok := a.lease.snapshot.(ownSnapshot); ok {
		// An ordinary user cannot check the system's libraries.
		measure = own.Displaced
	}
	a.background(func() func() {
		missing, err := measure(a.lifetime)
		return func() {
			if (err != nil || missing > greeterTolerance) && a.greeter.inForce && !a.state.Settled() {
				a.holdOff(behindGreeter, tickInterval)
			}
		}
	})
}

// updateGreeter keeps a running guest's limit in line with the screen and with what is free.
func (a *agent) updateGreeter() {
	g, shown := &a.greeter, a.sensed.reading.Greeter
	if a.lease.open && a.guest.exists() && a.guest.withinFree != nil && (shown != g.inForce || shown && a.clocks.Awake >= g.due) {
		a.runGuest()
		a.updateConditions()
	}
}
