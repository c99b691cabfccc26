package joblog

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"sublet/internal/format/table"
)

// timeParser reads the three times of a job together. A year's log holds the hour
// that came twice, and a job's other times often show which one is meant.
type timeParser struct {
	relative bool
	repeated table.RepeatedHour
	// strict refuses a repeated time, and the other two each choose.
	strict, earlier, later table.Input
}

func newTimeParser(in *table.Input, relative bool) timeParser {
	c := timeParser{relative, in.Repeated, *in, *in, *in}
	c.strict.Repeated, c.earlier.Repeated, c.later.Repeated = "", table.Earlier, table.Later
	return c
}

// jobTimes are a job's submit time, start and end.
type jobTimes [3]time.Time

// read sets the record's times. Its run time is evidence, if it is known.
func (c *timeParser) read(r *record, cells ...string) error {
	var first, second jobTimes
	var ambiguity error
	for i, cell := range cells {
		t, err := c.time(cell)
		if err != nil {
			err = fmt.Errorf("%s %w", jobColumns[i][0], err)
		}
		first[i], second[i] = t, t
		if errors.Is(err, table.ErrRepeated) {
			ambiguity = err
			first[i], _ = c.earlier.Time(cell)
			second[i], _ = c.later.Time(cell)
		} else if err != nil {
			return err
		}
	}
	if ambiguity != nil {
		switch candidates := plausibleTimes(first, second, r.run); {
		case len(candidates) == 1:
			first = candidates[0]
			r.remarks = append(r.remarks, "in the hour that came twice, placed by the job's other times")
		case c.repeated == table.Earlier:
			first = candidates[0]
		case c.repeated == table.Later:
			first = candidates[len(candidates)-1]
		default:
			return ambiguity
		}
	}
	r.submit, r.start, r.end = first[0], first[1], first[2]
	return nil
}

func (c *timeParser) time(cell string) (time.Time, error) {
	if noValue(cell) {
		return time.Time{}, nil
	}
	if c.relative {
		seconds, err := c.strict.Amount(cell)
		if err == nil && seconds > table.MaxExtent.Seconds() {
			err = fmt.Errorf("%.60q is more than %d years from the start of the log, which is the limit", cell, table.MaxYears)
		}
		return countedFrom.Add(table.KnownSeconds(seconds)), err
	}
	if len(cell) <= len("1741197605") {
		if seconds, err := strconv.ParseUint(cell, 10, 64); err == nil {
			return unixTime("in seconds since 1970,", float64(seconds))
		}
	}
	return c.strict.Time(cell)
}

// plausibleTimes mixes two readings in every way, from the earliest to the
// latest, and returns those that fit the job best.
func plausibleTimes(first, second jobTimes, run time.Duration) []jobTimes {
	var best []jobTimes
	bestFit := -1
	for mix := range 1 << len(first) {
		times := first
		for i := range times {
			if mix>>i&1 == 1 {
				times[i] = second[i]
			}
		}
		switch fit := times.fit(run); {
		case fit > bestFit:
			best, bestFit = []jobTimes{times}, fit
		case fit == bestFit && !slices.Contains(best, times):
			best = append(best, times)
		}
	}
	return best
}

// fit is 2 if the times are in order, and 1 more if they span the run time.
func (t jobTimes) fit(run time.Duration) int {
	fit := 0
	if slices.IsSortedFunc(slices.DeleteFunc(slices.Clone(t[:]), time.Time.IsZero), time.Time.Compare) {
		fit += 2
	}
	if run >= 0 && (t[2].Sub(t[1])-run).Abs() < time.Minute {
		fit++
	}
	return fit
}
