package slurm

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"

	"sublet/internal/host/clock"
)

const (
	defaultGraceTime = 2 * time.Second
	// graceMargin is the time that a suspend is given to reach slurmstepd.
	graceMargin = 500 * time.Millisecond
)

var graceSetting = regexp.MustCompile(`(?i)suspend_grace_time=([0-9]+)`)

// graceTime is how long slurmstepd waits between a suspend's SIGTSTP and its SIGSTOP.
// It is never less than the default, to which slurmstepd falls back if the setting
// is not the last of PreemptParameters.
func graceTime(settings record) time.Duration {
	match := graceSetting.FindStringSubmatch(settings["PreemptParameters"])
	if match == nil {
		return defaultGraceTime
	}
	seconds, err := strconv.ParseUint(match[1], 10, 32)
	if err != nil {
		return defaultGraceTime
	}
	return max(time.Duration(seconds)*time.Second, defaultGraceTime)
}

// awaitSuspends waits until slurmstepd has carried out sublet's suspends. Requests
// that reach slurmd sooner are served in any order, which can leave a job stopped
// while the controller counts it as running.
func (n *node) awaitSuspends(ctx context.Context, here []job, ours *journal) error {
	if !slices.ContainsFunc(here, func(j job) bool { return j.suspended() && ours.has(j.id) }) {
		return nil
	}
	settings, err := n.tools.settings(ctx)
	if err != nil {
		return err
	}
	grace := graceTime(settings)
	if err := clock.Sleep(ctx, grace+graceMargin-max(time.Since(ours.Last), 0)); err != nil {
		return fmt.Errorf("the jobs resume only after Slurm's suspend_grace_time of %v: %w", grace, err)
	}
	return nil
}
