package agent

import (
	"errors"
	"fmt"
	"time"

	"sublet/internal/agent/control"
	"sublet/internal/agent/store"
	"sublet/internal/host/dirs"
	"sublet/internal/host/statefile"
)

// ErrStoodAside is returned by an agent that gave its state folder to a run.
var ErrStoodAside = errors.New("the agent stood aside for a run")

// lockTimeout bounds the wait for a state folder's lock.
const lockTimeout = 10 * time.Second

// lockFolder locks the state folder. A run may ask an agent that has no command
// or engine of its own to stand aside.
func lockFolder(dir string, isRun, isSystem bool) (unlock func(), err error) {
	// The holder may be an agent on its way in or out, or a short command.
	for deadline := time.Now().Add(lockTimeout); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if unlock, err = store.Lock(dir); !errors.Is(err, statefile.ErrLocked) {
			return unlock, err
		}
		request := control.Request{Verb: control.Query, System: isSystem}
		if isRun {
			request.Verb = control.StandAside
		}
		holder, err := control.Ask(dir, request)
		if errors.Is(err, control.ErrNoAgent) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if !holder.Leaving {
			return nil, fmt.Errorf("%w: another sublet (process %d) is already running in %s; wait for it to end, or give this one its own --state-dir",
				statefile.ErrLocked, holder.AgentPID, dir)
		}
	}
	return nil, fmt.Errorf("%w: another sublet is already running in %s, and does not answer", statefile.ErrLocked, dir)
}

// withUnclaimedHistory calls use with the history in the state home above dir, if no
// machine has claimed that, and returns its folder. The folder is "" if there is no such
// history, or if another machine's agent has it locked.
func withUnclaimedHistory(dir string, use func(*store.Store) error) (home string, err error) {
	home, found := dirs.UnclaimedStateHome(dir)
	if !found || !store.Exists(home) {
		return "", nil
	}
	unlock, err := store.Lock(home)
	if errors.Is(err, statefile.ErrLocked) {
		return "", nil
	} else if err != nil {
		return home, err
	}
	defer unlock()
	history, err := store.OpenBriefly(home)
	if err != nil {
		return home, err
	}
	return home, errors.Join(use(history), history.Close())
}
