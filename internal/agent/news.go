package agent

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"sublet/internal/model/health"
	"sublet/internal/model/lease"
)

// news is what the owner has been told.
type news struct {
	queue chan Notice
	told  headline
	// hinted is set once the way to start now has been given.
	hinted   bool
	warnings []health.Warning
	// warned holds the codes of the warnings that were printed.
	warned []string
}

// headline is the part of the state whose change is news.
type headline struct {
	phase       lease.Phase
	cause       lease.Cause
	detail      string
	pausedUntil time.Time
}

// open starts passing notices on. A reader that has stopped, such as a terminal
// after Ctrl-S, loses notices rather than holding up the loop.
func (n *news) open(notify func(Notice)) (closeNews func()) {
	n.queue = make(chan Notice, 256)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for notice := range n.queue {
			if notify != nil {
				notify(notice)
			}
		}
	}()
	return func() {
		close(n.queue)
		select {
		case <-done:
		case <-time.After(time.Second):
		}
	}
}

func (a *agent) tell(notice Notice) {
	notice.At = a.now()
	select {
	case a.news.queue <- notice:
	default:
	}
}

func (a *agent) say(format string, args ...any) { a.tell(Notice{Text: fmt.Sprintf(format, args...)}) }

// announce tells of the state, if it has changed.
func (a *agent) announce() {
	s := a.state
	now := headline{phase: s.Phase(), cause: s.Cause, pausedUntil: s.Wishes.PausedUntil}
	switch s.Cause {
	case lease.ByBlindness:
		now.detail = s.Conditions.Blind
	case lease.ByFault:
		now.detail = s.Conditions.Fault
	}
	if now == a.news.told || a.leaving && s.Settled() && now.phase != lease.Ready {
		return
	}
	a.news.told = now
	status := a.status()
	a.tell(Notice{Phase: status.State, Text: status.Reason})
	if status.Hint != "" && (!a.news.hinted || now.phase == lease.Unknown) {
		a.news.hinted = true
		a.tell(Notice{Text: status.Hint, Advice: true})
	}
}

// warn keeps a warning for status, and prints the first of its kind.
func (a *agent) warn(warning health.Warning) {
	a.withdraw(warning.Code)
	a.news.warnings = append(a.news.warnings, warning)
	if !slices.Contains(a.news.warned, warning.Code) {
		a.news.warned = append(a.news.warned, warning.Code)
		a.tell(Notice{Text: warning.Text})
	}
}

func (a *agent) withdraw(code string) {
	a.news.warnings = slices.DeleteFunc(a.news.warnings, func(w health.Warning) bool { return w.Code == code })
}

// warnOf keeps a warning for as long as there is an error. It is printed once
// each time that the error comes, however often that is met meanwhile.
func (a *agent) warnOf(err error, warning func(error) health.Warning) {
	if err != nil {
		a.warn(warning(err))
		return
	}
	code := warning(errors.ErrUnsupported).Code
	a.withdraw(code)
	a.news.warned = slices.DeleteFunc(a.news.warned, func(other string) bool { return other == code })
}
