package agent

import (
	"context"
	"slices"
	"time"

	"sublet/internal/agent/control"
	"sublet/internal/engine"
	"sublet/internal/host/guest"
	"sublet/internal/host/sensor"
	"sublet/internal/host/workingset"
	"sublet/internal/model/health"
	"sublet/internal/model/timeline"
)

// Doctor checks the machine, and then the engine. With a nil engine, it checks the
// memory that a guest would get instead.
func Doctor(ctx context.Context, stateDir string, presence []string, maxLoad float64, memory guest.Memory, e engine.Engine) []health.Check {
	var checks []health.Check
	if status, _ := control.Ask(stateDir, control.Request{Verb: control.Diagnose}); status.System {
		// Only the system agent receives the desktops' reports.
		checks = status.Checks
	} else if sensors, err := sensor.Open(sensor.Options{Presence: presence, MaxLoad: maxLoad}); err != nil {
		checks = append(checks, health.Found("presence", health.Broken, "%v", err))
	} else {
		checks = sensors.Checks()
		_ = sensors.Close()
	}
	checks = slices.Concat(checks, guest.Checks(), workingset.Checks(), []health.Check{checkHistory(stateDir)})
	if e == nil {
		return append(checks, checkMemory(memory))
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return append(checks, e.Checks(ctx)...)
}

func checkHistory(dir string) health.Check {
	past, err := History(dir)
	switch {
	case err != nil:
		return health.Found("history", health.Broken, "%v", err)
	case len(past.Presences) == 0:
		return health.Found("history", health.Absent, "no presence is recorded in %s yet", dir).
			WithRemedy("leave `sublet agent` running, or use `sublet history import`")
	default:
		return health.Found("history", health.Works, "%d presences over %s, in %s",
			len(past.Presences), timeline.SayDuration(timeline.Extent(past.Presences).Duration()), dir)
	}
}
