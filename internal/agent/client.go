package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"sublet/internal/agent/control"
	"sublet/internal/agent/store"
	"sublet/internal/host/account"
	"sublet/internal/host/dirs"
	"sublet/internal/host/guest"
	"sublet/internal/host/statefile"
	"sublet/internal/model/lease"
	"sublet/internal/model/timeline"
	"sublet/internal/model/user"
)

// Ask gives a request to the folder's agent. With none running, an override is
// stored for the next, and the status comes from what is stored.
func Ask(dir string, request control.Request, zone *time.Location) (control.Status, error) {
	if err := request.Check(); err != nil {
		return control.Status{}, err
	}
	// An agent on its way in or out holds the lock and does not answer.
	for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		status, err := control.Ask(dir, request)
		if errors.Is(err, control.ErrNoAgent) {
			status, err = askStore(dir, request.Override(), zone, time.Since(began) < time.Second)
		}
		if !errors.Is(err, statefile.ErrLocked) || time.Since(began) > lockTimeout {
			return status, err
		}
	}
}

// AskNearest is Ask for a caller who named no folder: their own agent answers if
// it runs, and else the system's.
func AskNearest(dir, socketDir string, request control.Request, zone *time.Location) (control.Status, error) {
	for _, place := range []string{dir, socketDir} {
		// An account with no home gets root's folder by default, and may not enter it.
		if status, err := control.Ask(place, request); !errors.Is(err, control.ErrNoAgent) && (place == socketDir || !errors.Is(err, fs.ErrPermission)) {
			return status, err
		}
	}
	if _, err := os.Stat(socketDir); err == nil && account.Current() != user.Root && request.Override() != nil {
		return control.Status{}, fmt.Errorf("the system agent in %s is not running, so nothing is lent and nothing was stored; "+
			"try again later, or name your own agent with --state-dir", socketDir)
	}
	if request.Override() != nil {
		// Claiming the folder keeps another machine from taking it, with the override.
		var err error
		if dir, err = dirs.ClaimStateDir(dirs.StateHome(), ""); err != nil {
			return control.Status{}, err
		}
	}
	return Ask(dir, request, zone)
}

func askStore(dir string, override lease.Override, zone *time.Location, mayWait bool) (control.Status, error) {
	status := control.Status{
		State:  lease.Unknown,
		Reason: "Not lending, because no agent is running.",
		Hint:   "Start one with `sublet run -- COMMAND`, or with `sublet agent` to only learn.",
	}
	switch foreign := store.IsForeign(dir); {
	case override == nil && (foreign || !store.Exists(dir)):
		return status, nil
	case foreign:
		return status, fmt.Errorf("no agent is running in %s, and only the folder's own user can store a wish there", dir)
	}
	// The lock keeps an agent that is starting from finding its guest taken.
	if unlock, err := store.Lock(dir); err == nil {
		defer unlock()
		noteLeftGuest(dir, &status)
	} else if override != nil || mayWait {
		// On a network disk, opening the history beside an agent that opens it can fail both.
		return status, err
	}
	history, err := store.OpenBriefly(dir)
	if err != nil {
		return status, err
	}
	defer history.Close()
	saved, err := history.SavedState()
	if err != nil {
		return status, err
	}
	byUser, err := history.Overrides()
	if err != nil {
		return status, err
	}
	now := time.Now()
	if override != nil {
		byUser = byUser.With(lease.UserOverride{User: lease.Privileged, Override: override}, now).At(now)
		if err := history.Write(store.Batch{Overrides: byUser}); err != nil {
			return status, err
		}
	}
	overrides := byUser.At(now).Combined()
	if overrides.Paused {
		status.State, status.Reason = lease.Paused, "Not lending, because "+overrides.SayPause(now, zone)+"."
	}
	harvest, err := history.Harvest()
	status.Lent, status.Offered = timeline.Seconds(harvest.Lent), timeline.Seconds(harvest.Offered)
	status.Returns, status.Predicted = saved.Returns, saved.Predicted
	status.PausedUntil, status.ExpectedReturn = shown(overrides.PausedUntil, zone), shown(overrides.BackAt, zone)
	return status, err
}

// noteLeftGuest tells of a guest that a dead agent left frozen.
func noteLeftGuest(dir string, status *control.Status) {
	if left, err := guest.Adopt(dir); err == nil {
		defer left.Close()
		status.Guest = left.Command()
		status.Hint = "A guest was left frozen. The same `sublet run` resumes it, and so does `sublet agent`."
	}
}
