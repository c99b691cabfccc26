package cli

import (
	"sublet/internal/model/policy"
	"sublet/internal/model/timeline"
	"sublet/internal/study/replay"
)

type replaySummary = replay.Summary

func summarise(_ timeline.Trace, result replay.Result, _ float64) replay.Summary {
	return result.Summary()
}

func (r *replayCommand) try(settings policy.Settings, target float64) replay.Result {
	return r.trial.Try(settings, target)
}
