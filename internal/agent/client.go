package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"sublet/internal/agent/control"
	"sublet/internal/agent/store"
	"sublet/internal/host/dirs"
	"sublet/internal/host/guest"
	"sublet/internal/host/statefile"
	"sublet/internal/model/lease"
	"sublet/internal/model/timeline"
)

// Ask gives a request to the folder's agent. With none running, a wish is
// stored for the next, and the status comes from what is stored.
func Ask(dir string, request control.Request, zone *time.Location) (control.Status, error) {
	if err := request.Check(); err != nil {
		return control.Status{}, err
	}
	// An agent on its way in or out holds the lock and does not answer.
	for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		status, err := control.Ask(dir, request)
		if errors.Is(err, control.ErrNoAgent) {
			status, err = askStore(dir, request.Wish(), zone, time.Since(began) < time.Second)
		}
		if !errors.Is(err, statefile.ErrLocked) || time.Since(began) > 10*time.Second {
			return status, err
		}
	}
}

// AskNearest is Ask for a caller who named no folder: their own agent answers if
// it runs, and else the system's.
func AskNearest(dir, socketDir string, request control.Request, zone *time.Location) (control.Status, error) {
	for _, place := range []string{dir, socketDir} {
		// An account with no home has root's folder for its own.
		if status, err := control.Ask(place, request); !errors.Is(err, control.ErrNoAgent) && (place == socketDir || !errors.Is(err, fs.ErrPermission)) {
			return status, err
		}
	}
	if _, err := os.Stat(socketDir); err == nil && os.Geteuid() != 0 && request.Wish() != nil {
		return control.Status{}, fmt.Errorf("the system agent in %s is not running, so nothing is lent and nothing was stored; "+
			"try again later, or name your own agent with --state-dir", socketDir)
	}
	if request.Wish() != nil {
		// Another machine must not take the folder, and the wish with it.
		var err error
		if dir, err = dirs.ClaimStateDir(dirs.StateHome(), ""); err != nil {
			return control.Status{}, err
		}
	}
	return Ask(dir, request, zone)
}

func askStore(dir string, wish lease.Wish, zone *time.Location, patient bool) (control.Status, error) {
	status := control.Status{
		State:  lease.Unknown,
		Reason: "Not lending, because no agent is running.",
		Hint:   "Start one with `sublet run -- COMMAND`, or with `sublet agent` to only learn.",
	}
	switch foreign := store.IsForeign(dir); {
	case wish == nil && (foreign || !store.Exists(dir)):
		return status, nil
	case foreign:
		return status, fmt.Errorf("no agent is running in %s, and only the folder's own user can store a wish there", dir)
	}
	// The lock keeps an agent that is starting from finding its guest taken.
	if unlock, err := store.Lock(dir); err == nil {
		defer unlock()
		noteLeftGuest(dir, &status)
	} else if wish != nil || patient {
		// On a network disk, opening the history beside an agent that opens it can fail both.
		return status, err
	}
	history, err := store.OpenBriefly(dir)
	if err != nil {
		return status, err
	}
	defer history.Close()
	memo, err := history.Memo()
	if err != nil {
		return status, err
	}
	ledger, err := history.Wishes()
	if err != nil {
		return status, err
	}
	now := time.Now()
	if wish != nil {
		ledger = ledger.Grant(lease.Said{User: lease.InCharge, Wish: wish}, now).At(now)
		if err := history.Write(store.Batch{Wishes: ledger}); err != nil {
			return status, err
		}
	}
	wishes := ledger.At(now).Sum()
	if wishes.Paused {
		status.State, status.Reason = lease.Paused, "Not lending, because "+wishes.SayPause(now, zone)+"."
	}
	harvest, err := history.Harvest()
	status.Lent, status.Offered = timeline.Seconds(harvest.Lent), timeline.Seconds(harvest.Offered)
	status.Returns, status.Predicted = memo.Returns, memo.Predicted
	status.PausedUntil, status.ExpectedReturn = shown(wishes.PausedUntil, zone), shown(wishes.BackAt, zone)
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

// History returns the folder's history, with what a running agent has seen up
// to this moment. It makes no folder and no file.
func History(dir string) (timeline.Machine, error) {
	if !store.Exists(dir) {
		return timeline.Machine{}, nil
	}
	// Whatever became of the agent, what is stored can still be read.
	_, _ = control.Ask(dir, control.Request{Verb: control.Flush})
	history, err := store.OpenBriefly(dir)
	if err != nil {
		return timeline.Machine{}, err
	}
	defer history.Close()
	return history.History(time.Time{})
}

// Import adds a machine's trace to the folder's history, and has a running
// agent learn from it.
func Import(dir string, machine timeline.Machine) error {
	history, err := store.Open(dir)
	if err != nil {
		return err
	}
	defer history.Close()
	if err := history.Import(machine); err != nil {
		return err
	}
	if _, err := control.Ask(dir, control.Request{Verb: control.Relearn}); err != nil && !errors.Is(err, control.ErrNoAgent) {
		return fmt.Errorf("the trace is stored, but the running agent will not use it until it is restarted: %w", err)
	}
	return nil
}

// Forget erases the folder's history and snapshot, and all that a running agent learned
// from them. It returns the mark by which a hub knows of that, or zero if there was no
// history. An agent keeps the snapshot of a lease under way until it has restored it.
func Forget(dir string) (mark time.Time, err error) {
	if !store.Exists(dir) {
		return mark, eraseSnapshots(dir)
	}
	// What the agent has not stored yet would otherwise be stored afterwards.
	_, _ = control.Ask(dir, control.Request{Verb: control.Flush})
	history, err := store.OpenBriefly(dir)
	if err != nil {
		return mark, err
	}
	defer history.Close()
	mark = time.Now()
	if err := history.Forget(mark); err != nil {
		return mark, err
	}
	switch _, err := control.Ask(dir, control.Request{Verb: control.Forget}); {
	case errors.Is(err, control.ErrNoAgent):
		return mark, eraseSnapshots(dir)
	case err != nil:
		return mark, errors.Join(fmt.Errorf("the history is erased, but the running agent goes by what it learned until it is restarted: %w", err), eraseSnapshots(dir))
	}
	return mark, nil
}

// ForgetUnclaimed erases the history that the folder's own may have been copied from.
// It returns the folder that held it, or "" if there is none.
func ForgetUnclaimed(dir string) (string, error) {
	home, err := withUnclaimedHistory(dir, func(history *store.Store) error { return history.Forget(time.Now()) })
	if home == "" || err != nil {
		return home, err
	}
	return home, eraseSnapshots(home)
}
