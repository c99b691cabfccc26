package slurm

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"sublet/internal/engine"
)

// callTimeout outlasts Slurm's default MessageTimeout, so that a tool can give
// its own reason.
const callTimeout = 20 * time.Second

// Tools is the folder of scontrol, squeue and scancel. Empty means PATH.
type Tools string

// run pins the zone and spelling of times, has an array's tasks listed in full, and
// drops the variables with which a user filters what the tools show or touch.
func (t Tools) run(ctx context.Context, tool string, args ...string) (string, error) {
	return engine.Program{
		Args:    append([]string{filepath.Join(string(t), tool)}, args...),
		Env:     []string{"TZ=UTC", "SLURM_TIME_FORMAT=standard", "LC_ALL=C", "SLURM_BITSTR_LEN=0"},
		Unset:   []string{"SQUEUE_", "SCONTROL_", "SCANCEL_", "SLURM_CLUSTERS="},
		Timeout: callTimeout,
	}.Run(ctx)
}

// change runs scontrol for its effect.
func (t Tools) change(ctx context.Context, args ...string) error {
	_, err := t.run(ctx, "scontrol", args...)
	return err
}

// failedWith reports whether a tool failed with one of the texts in slurm_errno.c.
func failedWith(err error, texts ...string) bool {
	failure, ok := errors.AsType[*engine.ProgramError](err)
	return ok && slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(failure.Message, text) })
}

// record is one line of `scontrol --oneliner show`. A value ends at a space, and
// the first of two equal keys counts, since free text comes last.
type record map[string]string

func parseRecords(text string) []record {
	var records []record
	for line := range strings.Lines(text) {
		r := record{}
		for word := range strings.FieldsSeq(line) {
			key, value, ok := strings.Cut(word, "=")
			if _, seen := r[key]; ok && !seen {
				r[key] = value
			}
		}
		if len(r) > 0 {
			records = append(records, r)
		}
	}
	return records
}

func (t Tools) show(ctx context.Context, what ...string) ([]record, error) {
	text, err := t.run(ctx, "scontrol", append([]string{"--all", "--oneliner", "show"}, what...)...)
	return parseRecords(text), err
}

func (t Tools) describe(ctx context.Context, node string) (record, error) {
	records, err := t.show(ctx, "node", node)
	if err != nil {
		return nil, err
	}
	if len(records) == 0 || records[0]["NodeName"] != node {
		return nil, fmt.Errorf("slurm.conf has no node %s", node)
	}
	return records[0], nil
}

func (t Tools) settings(ctx context.Context) (record, error) {
	text, err := t.run(ctx, "scontrol", "show", "config")
	return parseConfig(text), err
}

// parseConfig reads the "Name = value" lines of `scontrol show config`.
func parseConfig(text string) record {
	settings := record{}
	for line := range strings.Lines(text) {
		if name, value, ok := strings.Cut(line, "="); ok {
			settings[strings.TrimSpace(name)] = strings.TrimSpace(value)
		}
	}
	return settings
}

// timeLayout is how the tools read and print a time, which run keeps in UTC.
const timeLayout = "2006-01-02T15:04:05"

// parseTime returns zero for "Unknown", "N/A" and the like.
func parseTime(text string) time.Time {
	t, _ := time.Parse(timeLayout, text)
	return t
}
