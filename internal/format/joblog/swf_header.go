package joblog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"sublet/internal/format/table"
	"sublet/internal/model/workload"
)

const (
	// swfMaxNotes bounds the bytes of comment that a log keeps. Later comments
	// are still searched for headers.
	swfMaxNotes  = 256 << 10
	swfMaxQueues = 4096
	// swfMaxStart is the first second of the year 9000.
	swfMaxStart = 221_845_392_000
)

// swfHeader holds what the comment lines of a log say.
type swfHeader struct {
	start, offset, procs, nodes int64
	hasStart                    bool
	zone                        string
	interactive                 []int
	namesQueueZero              bool
	notes                       []string
	noted                       int
}

// swfLabel splits a header line into its label, in lower case, and its words.
func swfLabel(line string) (string, []string) {
	label, rest, found := strings.Cut(line, ":")
	if !found {
		return "", nil
	}
	return strings.ToLower(strings.TrimSpace(label)), strings.Fields(rest)
}

// swfQueue returns the number of the queue that a header line describes.
func swfQueue(line string) (queue int, interactive, ok bool) {
	label, words := swfLabel(line)
	if label != "queue" || len(words) == 0 {
		return 0, false, false
	}
	queue, err := strconv.Atoi(words[0])
	return queue, describesInteractive(strings.Join(words[1:], " ")), err == nil && queue >= 0
}

// describesInteractive reports whether a queue's name or description calls it interactive.
func describesInteractive(about string) bool {
	denied := strings.NewReplacer("non-interactive", "", "noninteractive", "", "not interactive", "")
	return strings.Contains(denied.Replace(strings.ToLower(about)), "interactive")
}

// swfOwnLabel reports whether WriteSWF works a header out from the log itself.
func swfOwnLabel(label string) bool {
	return slices.Contains([]string{
		"version", "maxjobs", "maxrecords", "unixstarttime", "timezone", "timezonestring", "starttime", "endtime", "maxprocs",
	}, label)
}

func (h *swfHeader) add(line string) (err error) {
	// A note is written back with spaces for its control characters, and must mean the same then.
	line = strings.TrimSpace(strings.Map(swfPrintable, line))
	label, words := swfLabel(line)
	first := table.CellAt(words, 0)
	switch label {
	case "unixstarttime":
		err = h.setStart(first)
	case "timezonestring":
		h.zone = first
	case "timezone":
		h.offset, _ = strconv.ParseInt(first, 10, 32)
	case "maxprocs":
		h.procs, _ = strconv.ParseInt(first, 10, 32)
	case "maxnodes":
		h.nodes, _ = strconv.ParseInt(first, 10, 32)
	}
	queue, interactive, isQueue := swfQueue(line)
	h.namesQueueZero = h.namesQueueZero || isQueue && queue == 0
	switch {
	case isQueue && interactive && len(h.interactive) == swfMaxQueues:
		return fmt.Errorf("more than %d interactive queues, which is the limit", swfMaxQueues)
	case isQueue && interactive:
		h.interactive = append(h.interactive, queue)
	case line != "" && !swfOwnLabel(label) && h.noted < swfMaxNotes:
		h.notes = append(h.notes, line)
		h.noted += len(line)
	}
	return err
}

func (h *swfHeader) setStart(text string) error {
	start, err := strconv.ParseInt(cmp.Or(text, "-1"), 10, 64)
	switch {
	case err != nil || start > swfMaxStart:
		return fmt.Errorf("UnixStartTime is %.40q; write the seconds since 1970, or remove the line", text)
	case start < 0:
		return nil
	case h.hasStart && start != h.start:
		return errors.New("a second UnixStartTime differs from the first; logs that count from different times cannot be joined end to end")
	}
	h.start, h.hasStart = start, true
	return nil
}

// location returns the named zone, or else the fixed offset, or else UTC.
func (h *swfHeader) location() *time.Location {
	if h.zone != "" && h.zone != "Local" {
		if zone, err := time.LoadLocation(h.zone); err == nil {
			return zone
		}
	}
	if h.offset != 0 && max(h.offset, -h.offset) < 24*3600 {
		return time.FixedZone("", int(h.offset))
	}
	return time.UTC
}

func (h *swfHeader) log(jobs []workload.Job) workload.Log {
	log := workload.Log{Procs: int(cmp.Or(max(0, h.procs), max(0, h.nodes))), Notes: h.notes, Jobs: jobs}
	if h.hasStart {
		log.Start = time.Unix(h.start, 0).In(h.location())
	}
	// By the format's convention queue 0 is interactive, unless the header says otherwise.
	if !h.namesQueueZero && slices.ContainsFunc(jobs, inQueueZero) {
		h.interactive = append(h.interactive, 0)
	}
	slices.Sort(h.interactive)
	log.Interactive = slices.Compact(h.interactive)
	return log
}

func inQueueZero(job workload.Job) bool { return job.Queue == 0 }
