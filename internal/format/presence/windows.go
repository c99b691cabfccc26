package presence

import (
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

// windowsActionOf knows the events of Microsoft's audit policies Logon/Logoff
// and System.
func windowsActionOf(id string) windowsAction {
	switch id {
	case "4608":
		return windowsBoot
	case "4616":
		return windowsClockSet
	case "4624":
		return windowsLogon
	case "4634":
		return windowsLogonEnd
	case "4647":
		return windowsSignOut
	case "4800", "4779":
		return windowsLock
	case "4801", "4778":
		return windowsUnlock
	case "1100", "4609":
		return windowsShutdown
	}
	return 0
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

// windowsLog gathers events, whichever way they were saved.
type windowsLog struct {
	book   *Logbook
	events map[*machineLog][]windowsEvent
}

func newWindowsLog(book *Logbook) windowsLog {
	return windowsLog{book, map[*machineLog][]windowsEvent{}}
}

func (l windowsLog) add(line int, machine, at, id string, fields windowsFields) error {
	when, err := l.book.time("time", at)
	if err != nil {
		return err
	}
	event, reason, err := newWindowsEvent(l.book.in, id, fields)
	if reason != "" {
		l.book.in.Skip(line, reason)
	}
	if reason != "" || err != nil {
		return err
	}
	m, err := l.book.machine(machine)
	event.at, event.line = when, line
	l.events[m] = append(l.events[m], event)
	return err
}

func (l windowsLog) enter() {
	for m, own := range l.events {
		enterWindows(l.book, m, oldestFirst(own))
	}
}

// serviceSID matches Windows' own accounts, whose names are translated.
var serviceSID = regexp.MustCompile(`^S-1-5-(7|18|19|20|(80|82|83|90|96|111)-.*)$`)

// newWindowsEvent gives the reason if the event is left out.
func newWindowsEvent(in *table.Input, id string, f windowsFields) (event windowsEvent, reason string, err error) {
	if strings.Trim(id, "0123456789") != "" {
		return event, "", fmt.Errorf("the event ID %.40q is not a number", id)
	}
	switch event.action = windowsActionOf(id); event.action {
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
		if order := a.at.Compare(b.at); order != 0 {
			return order
		}
		return int(a.action) - int(b.action)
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
