// Package retire takes sublet off a machine. A stopped agent leaves its guest frozen
// and its engine closed, for the next agent; this is for when none will come.
package retire

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"sublet/internal/agent/pool"
	"sublet/internal/agent/store"
	"sublet/internal/engine"
	"sublet/internal/host/guest"
)

// enginePatience bounds one engine's part, so that a removal never hangs.
const enginePatience = time.Minute + 2*exitWait

// Outcome is what became of one state folder.
type Outcome struct {
	StateDir string `json:"state_dir"`
	// Undone has a sentence for each change.
	Undone []string `json:"undone"`
	// Error says what is left to do.
	Error string `json:"error,omitempty"`

	leave Leave
}

// Leave says how an engine is left.
type Leave int

const (
	// Open is as if sublet had never been there.
	Open Leave = iota
	// Closed takes no job, until it is retired again.
	Closed
)

// Opener returns the engine that a note describes.
type Opener func(Note) (engine.Engine, error)

// Folder ends the agent and the guest of a state folder, and retires every engine
// that an agent there has lent to. The engine in asked, if any, is retired whether
// or not the folder has a note of it. It goes on past a failure. It changes the
// process's working folder and environment.
func Folder(ctx context.Context, dir string, leave Leave, asked Note, open Opener) Outcome {
	o := Outcome{StateDir: dir, Undone: []string{}, leave: leave}
	if err := errors.Join(o.endProcesses(), o.retireEngines(ctx, asked, open)); err != nil {
		o.Error = err.Error()
	}
	return o
}

func (o *Outcome) retireEngines(ctx context.Context, asked Note, open Opener) error {
	notes, err := readNotes(o.StateDir, asked)
	if len(notes) == 0 {
		return err
	}
	// A note names programs to run, so it is obeyed only by the user who could have written it.
	if isForeign(o.StateDir) {
		return fmt.Errorf("%s is another user's, so its engine is left as it is; run this as that user", o.StateDir)
	}
	unlock, lockErr := store.Lock(o.StateDir)
	if lockErr != nil {
		return fmt.Errorf("%w; if an agent has started again, stop its service first", lockErr)
	}
	defer unlock()
	failures := []error{err, pool.DismissKeeper(o.StateDir), o.endEngineKeeper()}
	for _, note := range notes {
		if err := o.retireEngine(ctx, note, open); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", note.Engine, err))
		} else if o.leave == Open {
			_ = os.Remove(notePath(o.StateDir, note.Engine))
		}
	}
	return errors.Join(failures...)
}

func (o *Outcome) retireEngine(ctx context.Context, note Note, open Opener) error {
	note.enter()
	e, err := open(note)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, enginePatience)
	defer cancel()
	if o.leave == Closed {
		return o.keepClosed(ctx, e)
	}
	var done engine.Retirement
	if retiring, ok := e.(engine.Retiring); ok {
		done, err = retiring.Retire(ctx)
	}
	o.Undone = append(o.Undone, done.Undone...)
	// An engine does not know of a job that was frozen while it could not be told.
	local, scanErr := e.Scan()
	failures := []error{err, scanErr}
	for _, job := range local.Jobs {
		if slices.Contains(done.Suspended, job.ID) {
			continue
		}
		wasFrozen, err := thaw(job)
		if failures = append(failures, err); wasFrozen {
			o.Undone = append(o.Undone, "Thawed job "+job.ID+".")
		}
	}
	return errors.Join(failures...)
}

func thaw(job engine.Job) (wasFrozen bool, err error) {
	tree, err := guest.NewTree()
	if err != nil {
		return false, err
	}
	defer tree.Close()
	err = tree.Add(job.PIDs...)
	wasFrozen = tree.Stopped()
	if err = errors.Join(err, tree.Thaw()); err != nil {
		return false, fmt.Errorf("job %s: %w", job.ID, err)
	}
	return wasFrozen, nil
}
