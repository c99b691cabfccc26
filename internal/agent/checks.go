package agent

import (
	"sublet/internal/agent/control"
	"sublet/internal/host/guest"
	"sublet/internal/host/sensor"
	"sublet/internal/host/workingset"
	"sublet/internal/model/health"
	"sublet/internal/model/timeline"
)

// Checks tries each sensor and capability that an agent would use.
func Checks(stateDir string, presence []string, maxLoad float64) []health.Check {
	var checks []health.Check
	if status, _ := control.Ask(stateDir, control.Request{Verb: control.Diagnose}); status.System {
		// Only the system agent hears the desktops' reports.
		checks = status.Checks
	} else if sensors, err := sensor.Open(sensor.Options{Presence: presence, MaxLoad: maxLoad}); err != nil {
		checks = append(checks, health.Found("presence", health.Broken, "%v", err))
	} else {
		checks = sensors.Checks()
		_ = sensors.Close()
	}
	checks = append(checks, guest.Checks()...)
	checks = append(checks, workingset.Checks()...)
	return append(checks, checkHistory(stateDir))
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
