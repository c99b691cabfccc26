package morning

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"sublet/internal/host/statefile"
	"sublet/internal/model/user"
)

const (
	toldFile    = "told.json"
	toldVersion = 1
)

// Options configure a Teller.
type Options struct {
	StateDir string
	// Summarize tells of one user's jobs that ended after a time. The agent's own user is empty.
	Summarize func(who user.ID, since time.Time) (Summary, error)
	// Hook is a program with its arguments, or empty.
	Hook []string
	// Warn is told what went wrong, from any goroutine.
	Warn func(text string)
}

// told is how far each user has heard by each way. It outlives the agent.
type told struct {
	Version int                   `json:"version"`
	Desktop map[user.ID]time.Time `json:"desktop"`
	Hook    map[user.ID]time.Time `json:"hook"`
}

// Teller tells each piece of news once by each way. Any goroutine may call its methods.
type Teller struct {
	Options
	hookTimeout time.Duration
	// ctx ends at Close, and hookCtx a little later.
	ctx, hookCtx    context.Context
	cancel, endHook context.CancelFunc
	working         sync.WaitGroup
	// showing is held from reading the news for a desktop until that is noted.
	showing sync.Mutex
	// ended is signalled when a user is added to pending.
	ended chan struct{}

	mu   sync.Mutex
	told told
	// pending are the users of whom a job has ended since the hook last looked.
	pending map[user.ID]bool
}

// Open returns a teller, which must be closed. If it cannot read what was told before, it
// warns, and tells that again.
func Open(o Options) *Teller {
	t := &Teller{Options: o, hookTimeout: hookTimeout, ended: make(chan struct{}, 1), pending: map[user.ID]bool{}}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	t.hookCtx, t.endHook = context.WithCancel(context.Background())
	if err := statefile.Read(filepath.Join(o.StateDir, toldFile), toldVersion, &t.told); err != nil && !errors.Is(err, fs.ErrNotExist) {
		o.Warn("You may hear of some jobs twice: " + err.Error())
	}
	if t.told.Desktop == nil || t.told.Hook == nil {
		t.told = told{toldVersion, map[user.ID]time.Time{}, map[user.ID]time.Time{}}
	}
	if len(o.Hook) > 0 {
		// The last agent may have died before it ran the hook.
		for _, who := range slices.Collect(maps.Keys(t.told.Hook)) {
			t.Ended(who)
		}
		t.working.Go(t.runHooks)
	}
	return t
}

// Close runs the hook for whatever it has yet to hear, and gives it a few seconds to end.
func (t *Teller) Close() {
	defer time.AfterFunc(closingTimeout, t.endHook).Stop()
	t.cancel()
	t.working.Wait()
}

// Tell calls show if there is news for a user's desktop. Unless that fails, they have heard.
func (t *Teller) Tell(who user.ID, show func(Summary) error) error {
	t.showing.Lock()
	defer t.showing.Unlock()
	summary, err := t.news(t.told.Desktop, who)
	if err != nil || !summary.IsNews() {
		return err
	}
	if err := show(summary); err != nil {
		return err
	}
	t.note(t.told.Desktop, who, summary)
	return nil
}

func (t *Teller) news(heard map[user.ID]time.Time, who user.ID) (Summary, error) {
	t.mu.Lock()
	since := heard[who]
	t.mu.Unlock()
	return t.Summarize(who, since)
}

func (t *Teller) note(heard map[user.ID]time.Time, who user.ID, summary Summary) {
	t.mu.Lock()
	defer t.mu.Unlock()
	heard[who] = summary.Through
	if _, err := os.Stat(t.StateDir); err != nil {
		// A folder that its user has removed must not come back.
		return
	}
	if err := statefile.Write(filepath.Join(t.StateDir, toldFile), t.told); err != nil {
		t.Warn("After a restart you may hear of some jobs twice: " + err.Error())
	}
}
