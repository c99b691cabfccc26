package agent

import (
	"os"
	"time"

	"sublet/internal/agent/pool"
	"sublet/internal/agent/retire"
	"sublet/internal/engine"
)

// Lending configures the lending to a batch system.
type Lending struct {
	// Engine is nil if there is none.
	Engine     engine.Engine
	EngineName string
	// EvictAfter is how long a job stays frozen before it is sent elsewhere.
	EvictAfter time.Duration
	// RestoreAfter is how long a lease goes without a job before the owner's
	// memory is restored.
	RestoreAfter time.Duration
	// Keeper is a command that calls RunKeeper.
	Keeper []string
	// Note is left in the state folder, for `sublet retire`.
	Note retire.Note
}

func (l Lending) poolOptions() pool.Options {
	return pool.Options{Engine: l.Engine, EvictAfter: l.EvictAfter}
}

// RunKeeper is the engine's keeper, which hears the agent's heartbeat on stdin.
func (l Lending) RunKeeper(stateDir string, signals <-chan os.Signal) error {
	return pool.Keep(l.poolOptions(), stateDir, os.Stdin, signals)
}

// startKeeper leaves the note for `sublet retire`, and starts the engine's keeper.
func (l Lending) startKeeper(stateDir string) (*pool.Keeper, error) {
	if err := l.Note.Write(stateDir); err != nil {
		return nil, err
	}
	return pool.StartKeeper(stateDir, l.Keeper)
}
