package ical

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/emersion/go-ical"
	"github.com/teambition/rrule-go"

	"sublet/internal/model/timeline"
)

const (
	propExceptionRule = "EXRULE"

	maxRuleBytes   = 512
	maxInterval    = 10_000
	maxTimesInADay = 96
	// maxOccurrences counts a file's occurrences up to the end of the window,
	// and maxSearch the days, or hours, that its rules look through for them.
	maxOccurrences = 1_000_000
	maxSearch      = 50_000_000

	// yearShift moves a rule to just before the year 9999, which is the only
	// thing that stops the library's search for a day that never comes. Dates and
	// weekdays repeat every 400 years.
	yearShift = 19 * 400
)

// recurrence is an RRULE. The library gives only the readings of the clock, so
// that the rule keeps local time in any kind of zone.
type recurrence struct {
	rrule.ROption
	// count is 0, and until zero, for no limit.
	count int
	until time.Time
}

func parseRecurrence(text string, start moment) (recurrence, error) {
	var rule recurrence
	if len(text) > maxRuleBytes {
		return rule, fmt.Errorf("it is longer than %d bytes, which is the limit", maxRuleBytes)
	}
	var pattern []string
	for part := range strings.SplitSeq(strings.ToUpper(strings.ReplaceAll(text, " ", "")), ";") {
		switch key, value, _ := strings.Cut(part, "="); {
		case key == "COUNT":
			if rule.count, _ = strconv.Atoi(value); rule.count < 1 {
				return rule, fmt.Errorf("COUNT is %.20q, and should be 1 or more", value)
			}
		case key == "UNTIL":
			until, err := parseMoment(value, start.zone)
			if err != nil {
				return rule, fmt.Errorf("UNTIL: %w", err)
			}
			if until.date {
				until.clock = until.clock.Add(timeline.Day - time.Second)
			}
			rule.until = until.instant()
		case key != "" && part != "RSCALE=GREGORIAN" && !strings.HasPrefix(key, "X-"):
			pattern = append(pattern, part)
		}
	}
	options, err := rrule.StrToROption(strings.Join(pattern, ";"))
	if err != nil {
		return rule, fmt.Errorf("cannot read %.80q: %.80w", text, err)
	}
	rule.ROption = *options
	rule.Dtstart, rule.Until, rule.Count = start.clock.AddDate(yearShift, 0, 0), time.Date(rrule.MAXYEAR+1, 1, 1, 0, 0, 0, 0, time.UTC), 0
	return rule, rule.check()
}

func (r recurrence) timesInADay() int {
	return max(1, len(r.Byhour)) * max(1, len(r.Byminute)) * max(1, len(r.Bysecond))
}

// check refuses the rules on which the library could spend minutes or gigabytes.
func (r recurrence) check() error {
	switch {
	case r.Freq > rrule.HOURLY:
		return fmt.Errorf("FREQ=%v is too fine, and HOURLY is the limit; use one long event", r.Freq)
	case r.Freq == rrule.HOURLY && (len(r.Bysetpos) > 0 || r.Interval > 1 && len(r.Byhour) > 0):
		return errors.New("FREQ=HOURLY is not supported with BYSETPOS, or with both INTERVAL and BYHOUR; use FREQ=DAILY")
	case r.Interval > maxInterval:
		return fmt.Errorf("INTERVAL is more than %d, which is the limit", maxInterval)
	case r.timesInADay() > maxTimesInADay:
		return fmt.Errorf("it lists more than %d times of day, which is the limit", maxTimesInADay)
	case len(r.Byeaster) > 0:
		return errors.New("BYEASTER is not part of iCalendar; list the dates with RDATE")
	}
	return nil
}

// recurrenceWork counts what a file's rules have cost so far.
type recurrenceWork struct{ occurrences, search int64 }

// repeat calls occur with a component's start, and with each repeat of it up to
// end. As the standard has it, the start counts even if no rule matches it.
func (w *recurrenceWork) repeat(component *ical.Component, start moment, end time.Time, occur func(moment)) error {
	if component.Props.Get(propExceptionRule) != nil {
		return errors.New("EXRULE was withdrawn from iCalendar, and is not supported; list the dates with EXDATE")
	}
	occur(start)
	for _, prop := range component.Props.Values(ical.PropRecurrenceRule) {
		if prop.Value == "" {
			continue
		}
		rule, err := parseRecurrence(prop.Value, start)
		if err == nil && start.instant().Before(end) {
			err = w.expand(rule, start, end, occur)
		}
		if err != nil {
			return fmt.Errorf("RRULE: %w", err)
		}
	}
	return nil
}

func (w *recurrenceWork) expand(rule recurrence, start moment, end time.Time, occur func(moment)) error {
	next, err := rule.iterator()
	if err != nil {
		return err
	}
	// The library works out as much as a year at once, however little is wanted.
	w.search += int64(366 * (rule.timesInADay() + len(rule.Bysetpos)))
	at, searched := start, rule.Dtstart
	for count, matched := 1, false; count != rule.count; matched = true {
		reading, err := next()
		if err == nil {
			err = w.charge(rule, searched, reading)
		}
		switch {
		case err != nil:
			return err
		case reading.Equal(rule.Until) && !matched:
			return errors.New("it never matches any date")
		case reading.Equal(rule.Until):
			return nil
		}
		at.clock, searched = reading.AddDate(-yearShift, 0, 0), reading
		if t := at.instant(); !t.Before(end) || !rule.until.IsZero() && t.After(rule.until) {
			return nil
		}
		if !at.clock.Equal(start.clock) {
			count++
			occur(at)
		}
	}
	return nil
}

// iterator returns a function that gives each reading of the clock in turn, in
// shifted years, and then r.Until.
func (r recurrence) iterator() (func() (time.Time, error), error) {
	rule, err := rrule.NewRRule(r.ROption)
	if err != nil {
		return nil, err
	}
	var next rrule.Next
	return func() (reading time.Time, err error) {
		// The library panics on such a day as the 53rd Monday of December.
		defer func() {
			if recover() != nil {
				err = errors.New("it names a day that is not on the calendar")
			}
		}()
		if next == nil {
			next = rule.Iterator()
		}
		if reading, more := next(); more {
			return reading, nil
		}
		return r.Until, nil
	}, nil
}

func (w *recurrenceWork) charge(rule recurrence, from, to time.Time) error {
	step := int64(timeline.DaySeconds)
	if rule.Freq == rrule.HOURLY {
		step /= 24
	}
	w.search += (to.Unix() - from.Unix()) / step * int64(1+len(rule.Bysetpos))
	return w.count()
}

// count notes one more occurrence, and fails once a limit is passed.
func (w *recurrenceWork) count() error {
	w.occurrences++
	switch {
	case w.occurrences > maxOccurrences:
		return fmt.Errorf("the file has more than %d occurrences, which is the limit; export a shorter period", maxOccurrences)
	case w.search > maxSearch:
		return fmt.Errorf("the file's rules search more than %d days in all, which is the limit; export a shorter period", maxSearch)
	}
	return nil
}
