package presence

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"sublet/internal/format/table"
)

// windowsAction is what an event means for presence.
type windowsAction uint8

// When events share a second and the file's order is lost, they are taken in
// this order.
const (
	windowsBoot windowsAction = iota + 1
	windowsClockSet
	windowsLock
	windowsLogon
	windowsUnlock
	windowsSignOut
	windowsLogonEnd
	windowsShutdown
)

// windowsActions are by event ID, from Microsoft's audit policies Logon/Logoff and System.
var windowsActions = map[string]windowsAction{
	"4608": windowsBoot,
	"4616": windowsClockSet,
	"4624": windowsLogon,
	"4634": windowsLogonEnd,
	"4647": windowsSignOut,
	"4800": windowsLock, "4779": windowsLock,
	"4801": windowsUnlock, "4778": windowsUnlock,
	"1100": windowsShutdown, "4609": windowsShutdown,
}

// windowsEvent holds an account's name only while its file is read.
type windowsEvent struct {
	at             time.Time
	line           int
	action         windowsAction
	account, logon string
}

// windowsFields are those of an event's that tell whose it is.
type windowsFields struct{ sid, account, logon, logonType string }

// windowsLog holds each machine's events, whichever way they were saved.
type windowsLog map[*machineLog][]windowsEvent

func (l windowsLog) add(book *Logbook, line int, machine, at, id string, fields windowsFields) error {
	when, err := book.time("time", at)
	if err != nil {
		return err
	}
	event, reason, err := newWindowsEvent(book.in, id, fields)
	if reason != "" {
		book.in.Skip(line, reason)
	}
	if reason != "" || err != nil {
		return err
	}
	m, err := book.machine(machine)
	event.at, event.line = when, line
	l[m] = append(l[m], event)
	return err
}

func (l windowsLog) enter() {
	for m, own := range l {
		enterWindows(m, oldestFirst(own))
	}
}

// serviceSID matches Windows' own accounts, whose names are translated.
var serviceSID = regexp.MustCompile(`^S-1-5-(7|18|19|20|(80|82|83|90|96|111)-.*)$`)

// newWindowsEvent gives the reason if the event is left out.
func newWindowsEvent(in *table.Input, id string, f windowsFields) (event windowsEvent, reason string, err error) {
	if strings.Trim(id, "0123456789") != "" {
		return event, "", fmt.Errorf("the event ID %.40q is not a number", id)
	}
	switch event.action = windowsActions[id]; event.action {
	case 0:
		return event, "events that say nothing of presence", nil
	case windowsBoot, windowsClockSet, windowsShutdown:
		return event, "", nil
	case windowsLogon, windowsLogonEnd:
	default:
		f.logonType = ""
	}
	switch {
	case f.account == "" || event.action == windowsLogon && f.logonType == "":
		return event, "", errors.New("the event names no account or no logon type; save the events as XML, or with their messages")
	case isService(in, f.account) || serviceSID.MatchString(f.sid):
		return event, notPeople, nil
	case f.logonType == "7" || f.logonType == "13":
		if event.action == windowsLogon {
			event.action = windowsUnlock
		}
	case !slices.Contains([]string{"", "2", "10", "11", "12"}, f.logonType):
		return event, "log-ons over the network, and of batch jobs and services", nil
	}
	// The copies let go of the message.
	event.account, event.logon = strings.Clone(strings.ToLower(f.account)), strings.Clone(strings.ToLower(f.logon))
	// Some events pad a logon's id with zeros.
	event.logon = strings.TrimLeft(event.logon, "0x")
	return event, "", nil
}

// oldestFirst puts events in the order in which they happened. That is the
// file's own, or its reverse, if time steps back only where the clock was set.
func oldestFirst(events []windowsEvent) []windowsEvent {
	for range 2 {
		slices.Reverse(events)
		if inOrder(events) {
			return events
		}
	}
	slices.SortStableFunc(events, func(a, b windowsEvent) int {
		return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.action, b.action))
	})
	return events
}

func inOrder(events []windowsEvent) bool {
	for i := 1; i < len(events); i++ {
		before, after := events[i-1], events[i]
		if after.at.Before(before.at) && before.action != windowsClockSet && after.action != windowsClockSet {
			return false
		}
	}
	return true
}
