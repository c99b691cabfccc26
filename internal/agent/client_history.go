package agent

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"sublet/internal/agent/control"
	"sublet/internal/agent/store"
	"sublet/internal/agent/uplink"
	"sublet/internal/host/dirs"
	"sublet/internal/hubapi"
	"sublet/internal/model/timeline"
)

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

// Erased says what Forget erased, and what it left.
type Erased struct {
	// Here is false if the folder had no history.
	Here bool `json:"erased_here"`
	// Hub is the one that erased its copy, if the machine has joined one.
	Hub string `json:"erased_at_hub,omitempty"`
	// Unclaimed is the folder of an older history that was erased too.
	Unclaimed string `json:"erased_unclaimed,omitempty"`
	// Others are the folders of other machines under the same home, which are left.
	Others []string `json:"other_machines,omitempty"`
}

// Forget erases the folder's history, the unclaimed one that it may have been copied
// from, and the copy at the machine's hub.
func Forget(ctx context.Context, dir string, hub uplink.Options) (Erased, error) {
	erased := Erased{Here: store.Exists(dir)}
	mark, err := forgetHere(dir)
	if err != nil {
		return erased, err
	}
	erased.Unclaimed, err = withUnclaimedHistory(dir, func(history *store.Store) error { return history.Forget(time.Now()) })
	if erased.Unclaimed != "" && err == nil {
		err = eraseSnapshots(erased.Unclaimed)
	}
	if err != nil {
		return erased, err
	}
	erased.Others = otherHistories(dir, erased.Unclaimed)
	if erased.Hub, err = uplink.Forget(ctx, dir, mark, hub); err != nil {
		return erased, notForgottenAtHub(err)
	}
	return erased, nil
}

// forgetHere erases the folder's history and snapshot, and all that a running agent learned
// from them. It returns the mark by which a hub knows of that, or zero if there was no
// history. An agent keeps the snapshot of a lease under way until it has restored it.
func forgetHere(dir string) (mark time.Time, err error) {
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

// otherHistories lists the histories that stay beside this machine's default folder.
func otherHistories(own, erased string) []string {
	if own != dirs.DefaultStateDir() {
		return nil
	}
	return slices.DeleteFunc(dirs.StateDirs(dirs.StateHome()), func(dir string) bool {
		return dir == own || dir == erased || !store.Exists(dir)
	})
}

// notForgottenAtHub says what will erase the hub's copy. With a token that the hub
// refuses, nothing on this machine will.
func notForgottenAtHub(err error) error {
	if hubapi.StatusOf(err) == http.StatusUnauthorized {
		return errors.New("the history is erased here, but not at the hub, which does not accept this machine's token; its administrator can erase it there with `sublet hub remove`")
	}
	return fmt.Errorf("the history is erased here, but not yet at the hub: %w; the agent's next report erases it there, and so does this command", err)
}
