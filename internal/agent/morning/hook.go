package morning

import (
	"cmp"
	"fmt"
	"maps"
	osuser "os/user"
	"slices"
	"time"

	"sublet/internal/engine"
	"sublet/internal/host/account"
	"sublet/internal/host/clock"
	"sublet/internal/model/user"
)

const (
	// hookTimeout bounds one run of the hook.
	hookTimeout = 30 * time.Second
	// closingTimeout is shorter than the next agent waits for the state folder.
	closingTimeout = 7 * time.Second
	// gathering is the time in which jobs that end together come into one message.
	gathering = time.Second
	// failureGap is the least time between two messages to a user who still has jobs left, so
	// that a list of a thousand broken lines does not send a thousand mails.
	failureGap = 10 * time.Minute
)

// Ended says that one of a user's jobs has ended for good. It does not block.
func (t *Teller) Ended(who user.ID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.pending[who] = true
	select {
	case t.ended <- struct{}{}:
	default:
	}
}

func (t *Teller) runHooks() {
	var (
		lastRun = map[user.ID]time.Time{}
		putOff  <-chan time.Time
	)
	for closing := false; !closing; {
		select {
		case <-t.ended:
		case <-putOff:
		case <-t.ctx.Done():
		}
		closing, putOff = clock.Sleep(t.ctx, gathering) != nil, nil
		for _, who := range t.takePending() {
			summary, err := t.news(t.told.Hook, who)
			switch drained := summary.Left() == 0; {
			case err != nil:
				t.Warn("The notify hook was not run: " + err.Error())
			case !summary.IsNews() || !drained && summary.Failed == 0:
			case !drained && !closing && time.Since(lastRun[who]) < failureGap:
				t.keepPending(who)
				putOff = time.After(time.Minute)
			default:
				lastRun[who] = time.Now()
				t.runHook(who, summary)
			}
		}
	}
}

func (t *Teller) takePending() []user.ID {
	t.mu.Lock()
	defer t.mu.Unlock()
	defer clear(t.pending)
	return slices.Sorted(maps.Keys(t.pending))
}

func (t *Teller) keepPending(who user.ID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.pending[who] = true
}

// runHook gives the hook the summary on its standard input. What a failed run was to tell
// is part of the next message.
func (t *Teller) runHook(who user.ID, s Summary) {
	event := "failed"
	if s.Left() == 0 {
		event = "drained"
	}
	hook := engine.Program{Args: t.Hook, Stdin: s.Title() + "\n" + s.Text(), Timeout: t.hookTimeout, Truncate: true, Env: []string{
		"SUBLET_QUEUE_EVENT=" + event,
		"SUBLET_QUEUE_TITLE=" + s.Title(),
		"SUBLET_QUEUE_USER=" + nameOf(who),
		fmt.Sprint("SUBLET_QUEUE_DONE=", s.Done),
		fmt.Sprint("SUBLET_QUEUE_FAILED=", s.Failed),
		fmt.Sprint("SUBLET_QUEUE_LEFT=", s.Left()),
	}}
	if _, err := hook.Run(t.hookCtx); err != nil {
		t.Warn("The notify hook failed: " + err.Error())
		return
	}
	t.note(t.told.Hook, who, s)
}

// nameOf returns a user's login name, or else their id.
func nameOf(who user.ID) string {
	id := string(cmp.Or(who, account.Current()))
	if found, err := osuser.LookupId(id); err == nil {
		return found.Username
	}
	return id
}
