package agent

import (
	"time"

	"sublet/internal/engine"
	"sublet/internal/engine/catalog"
)

// Lending configures the lending to a batch system.
type Lending struct {
	// EngineSettings go to the engine's keeper, and into the note for `sublet retire`.
	EngineSettings catalog.Settings
	// Engine was opened from them. It is nil if they name none.
	Engine     engine.Engine
	EngineName string
	// EvictAfter is how long a job stays frozen before it is sent elsewhere.
	EvictAfter time.Duration
	// RestoreAfter is how long a lease goes without a job before the owner's
	// memory is restored.
	RestoreAfter time.Duration
}
