package agent

import (
	"errors"
	"time"

	"sublet/internal/agent/control"
	"sublet/internal/agent/morning"
	"sublet/internal/model/user"
)

// news tells users what became of their jobs. The zero value tells nothing.
type news struct {
	teller *morning.Teller
	// desktop is nil in a system agent, whose users each hear through their session.
	desktop *morning.Desktop
}

// openNews must come before any job can end.
func (a *agent) openNews() {
	teller := morning.Open(morning.Options{
		StateDir: a.StateDir, Hook: a.NotifyHook,
		Summarize: func(who user.ID, since time.Time) (s morning.Summary, err error) {
			s.Summary, s.Through, err = a.queue.News(who, since)
			return s, err
		},
		// The last hook runs after the loop, and its notices, have ended.
		Warn: func(text string) {
			if a.Notify != nil {
				a.Notify(Notice{At: time.Now(), Text: text})
			}
		},
	})
	a.news.teller = teller
	if a.System || a.Scripted {
		return
	}
	a.news.desktop = morning.NewDesktop(func(show func(morning.Summary) error) error { return teller.Tell("", show) })
	// Whoever types `sublet run` has not just come back to an earlier one.
	if !a.hasCommand() {
		a.news.desktop.Expect()
	}
}

// jobEnded may be called from any goroutine.
func (n news) jobEnded(who user.ID) {
	if n.teller != nil {
		n.teller.Ended(who)
	}
	if n.desktop != nil {
		n.desktop.Expect()
	}
}

func (n news) input() {
	if n.desktop != nil {
		n.desktop.Input()
	}
}

// close waits for the hook.
func (n news) close() {
	if n.desktop != nil {
		n.desktop.Close()
	}
	if n.teller != nil {
		n.teller.Close()
	}
}

// take answers a session with its own user's news, who has then heard it.
func (n news) take(caller control.Caller) (status control.Status, err error) {
	who := caller.User
	if caller.Privileged {
		who = ""
	}
	err = n.teller.Tell(who, func(s morning.Summary) error {
		status.Queue = s.Summary
		return nil
	})
	if err != nil {
		err = errors.New("the agent cannot read its queue")
	}
	return status, err
}

// sessionDesktop returns a desktop that gets its news from the system agent. What it
// has taken and could not show is kept, and is added to.
func sessionDesktop(socketDir string) *morning.Desktop {
	var unshown morning.Summary
	return morning.NewDesktop(func(show func(morning.Summary) error) error {
		status, err := control.Ask(socketDir, control.Request{Verb: control.TakeNews})
		if err != nil {
			return err
		}
		if unshown = unshown.Then(morning.Summary{Summary: status.Queue}); !unshown.IsNews() {
			return nil
		}
		if err := show(unshown); err != nil {
			return err
		}
		unshown = morning.Summary{}
		return nil
	})
}
