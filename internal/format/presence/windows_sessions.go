package presence

import (
	"maps"
	"time"
)

// handshake is the time within which Windows writes the several events of one
// log-on or unlock.
const handshake = 10 * time.Second

// windowsTracker tracks sessions by account.
type windowsTracker struct {
	tracker
	// logons are each account's logon sessions.
	logons map[string]logonStarts
}

// logonStarts are by logon ID.
type logonStarts map[string]time.Time

func enterWindows(m *machineLog, events []windowsEvent) {
	t := windowsTracker{newTracker(m), map[string]logonStarts{}}
	for _, event := range events {
		switch event.action {
		case windowsBoot:
			t.boot(event.at)
			t.logons = map[string]logonStarts{}
		case windowsShutdown:
			t.shutDown(event.at)
			t.logons = map[string]logonStarts{}
		case windowsLogon, windowsUnlock:
			t.logOn(event)
		case windowsLogonEnd:
			t.endLogon(event)
		case windowsLock, windowsSignOut:
			if !t.close(event.account, event.at, t.session) {
				t.book.in.Skip(event.line, "locks and log-offs with no log-on or unlock before them")
			}
			if event.action == windowsSignOut {
				delete(t.logons, event.account)
			}
		case windowsClockSet:
		}
	}
	t.finish()
}

func (t *windowsTracker) logOn(event windowsEvent) {
	// Locks are not logged by default, so an unlock may be the only sign that
	// the user had gone.
	if event.action == windowsUnlock && event.at.Sub(t.open[event.account].start) > arrival {
		t.close(event.account, event.at, t.unended)
	}
	if _, open := t.open[event.account]; !open {
		t.open[event.account] = openSession{t.machineLog, event.line, event.at}
	}
	if t.logons[event.account] == nil {
		t.logons[event.account] = logonStarts{}
	}
	logons := t.logons[event.account]
	if _, known := logons[event.logon]; !known {
		// Logon sessions whose ends are not logged would pile up.
		const most = 64
		if len(logons) == most {
			maps.DeleteFunc(logons, func(_ string, start time.Time) bool { return !start.Equal(t.open[event.account].start) })
		}
		if len(logons) < most {
			logons[event.logon] = event.at
		}
	}
}

// endLogon takes event 4634, which ends a presence only if it ends the user's
// last logon session. One that ends at once only checked a password.
func (t *windowsTracker) endLogon(event windowsEvent) {
	logons := t.logons[event.account]
	start, known := logons[event.logon]
	if !known {
		t.book.in.Skip(event.line, "ends of logon sessions that were not open")
		return
	}
	if event.at.Sub(start) <= handshake {
		delete(logons, event.logon)
		return
	}
	// An administrator's log-on makes two linked sessions at once.
	maps.DeleteFunc(logons, func(_ string, other time.Time) bool { return other.Sub(start).Abs() <= handshake })
	for _, other := range logons {
		if other.Before(start) {
			return
		}
	}
	t.close(event.account, event.at, t.session)
}
