package presence

import (
	"maps"
	"time"
)

// handshake is the time within which Windows writes the several events of one
// log-on or unlock.
const handshake = 10 * time.Second

// windowsUser is one account's use of a machine.
type windowsUser struct {
	// since is zero while they are away. line is that of the event that set it.
	since time.Time
	line  int
	// logons are their logon sessions, each with its start.
	logons map[string]time.Time
}

// windowsDesk follows the users of one machine through its events.
type windowsDesk struct {
	book    *Logbook
	machine *machineLog
	users   map[string]*windowsUser
	power   powerLog
}

func enterWindows(book *Logbook, m *machineLog, events []windowsEvent) {
	d := windowsDesk{book: book, machine: m, users: map[string]*windowsUser{}}
	for _, event := range events {
		switch event.action {
		case windowsBoot:
			d.power.boots = append(d.power.boots, event.at)
			d.leaveAll(event.at, book.unended)
		case windowsShutdown:
			d.power.shutdowns = append(d.power.shutdowns, event.at)
			d.leaveAll(event.at, book.session)
		case windowsClockSet:
		default:
			d.act(event)
		}
	}
	d.leaveAll(time.Time{}, book.unended)
	d.power.addDowntime(book, m)
}

func (d *windowsDesk) act(event windowsEvent) {
	user := d.users[event.account]
	if user == nil {
		user = &windowsUser{logons: map[string]time.Time{}}
		d.users[event.account] = user
	}
	switch event.action {
	case windowsLogon, windowsUnlock:
		d.arrive(user, event)
	case windowsLogonEnd:
		d.endLogon(user, event)
	default:
		if user.since.IsZero() {
			d.book.in.Skip(event.line, "locks and log-offs with no log-on or unlock before them")
		}
		d.leave(user, event.at, d.book.session)
		if event.action == windowsSignOut {
			clear(user.logons)
		}
	}
}

func (d *windowsDesk) arrive(user *windowsUser, event windowsEvent) {
	// Locks are not logged by default, so an unlock may be the only sign that
	// they had gone.
	if event.action == windowsUnlock && event.at.Sub(user.since) > arrival {
		d.leave(user, event.at, d.book.unended)
	}
	if user.since.IsZero() {
		user.since, user.line = event.at, event.line
	}
	if _, known := user.logons[event.logon]; !known {
		// Logon sessions whose ends are not logged would pile up.
		const most = 64
		if len(user.logons) == most {
			maps.DeleteFunc(user.logons, func(_ string, start time.Time) bool { return !start.Equal(user.since) })
		}
		if len(user.logons) < most {
			user.logons[event.logon] = event.at
		}
	}
}

// endLogon takes event 4634, which ends a presence only if it ends the user's
// last logon session. One that ends at once only checked a password.
func (d *windowsDesk) endLogon(user *windowsUser, event windowsEvent) {
	start, known := user.logons[event.logon]
	if !known {
		d.book.in.Skip(event.line, "ends of logon sessions that were not open")
		return
	}
	if event.at.Sub(start) <= handshake {
		delete(user.logons, event.logon)
		return
	}
	// An administrator's log-on makes two linked sessions at once.
	maps.DeleteFunc(user.logons, func(_ string, other time.Time) bool { return other.Sub(start).Abs() <= handshake })
	for _, other := range user.logons {
		if other.Before(start) {
			return
		}
	}
	d.leave(user, event.at, d.book.session)
}

func (d *windowsDesk) leave(user *windowsUser, at time.Time, end ending) {
	if !user.since.IsZero() {
		end(d.machine, user.line, user.since, at)
		user.since = time.Time{}
	}
}

func (d *windowsDesk) leaveAll(at time.Time, end ending) {
	for _, user := range d.users {
		d.leave(user, at, end)
	}
	d.users = map[string]*windowsUser{}
}
