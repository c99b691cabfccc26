package agent

import (
	"context"
	"time"

	"sublet/internal/engine"
	"sublet/internal/host/guest"
	"sublet/internal/model/health"
)

// Doctor checks the machine, and then the engine. With a nil engine, it checks the
// memory that a guest would get instead.
func Doctor(ctx context.Context, stateDir string, presence []string, maxLoad float64, memory guest.Memory, e engine.Engine) []health.Check {
	checks := Checks(stateDir, presence, maxLoad)
	if e == nil {
		return append(checks, MemoryCheck(memory))
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return append(checks, e.Checks(ctx)...)
}
