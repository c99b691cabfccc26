package slurm

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"time"

	"sublet/internal/host/clock"
	"sublet/internal/host/statefile"
)

const fileVersion = 1

// journal lists the jobs that sublet suspended, because Slurm does not record
// who did. A job is written down before it is suspended, and removed only
// when it runs again or has left the node unheld. The agent and its keeper share
// the file, so it is read afresh for each change.
type journal struct {
	path    string
	Version int      `json:"version"`
	Jobs    []string `json:"suspended_jobs"`
	// Last is when a job was last suspended.
	Last time.Time `json:"last_suspended,omitzero"`
}

func readJournal(path string) (*journal, error) {
	j := &journal{path: path, Version: fileVersion}
	if err := statefile.Read(path, fileVersion, j); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; remove the file, and resume this node's suspended jobs with scontrol", err)
	}
	return j, nil
}

func (j *journal) has(id string) bool { return slices.Contains(j.Jobs, id) }

func (j *journal) add(jobs []job) error {
	for _, added := range jobs {
		if !j.has(added.id) {
			j.Jobs = append(j.Jobs, added.id)
		}
	}
	j.Last = time.Now()
	return statefile.Write(j.path, j)
}

func (j *journal) remove(id string) error {
	j.Jobs = slices.DeleteFunc(j.Jobs, func(other string) bool { return other == id })
	return statefile.Write(j.path, j)
}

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
