package policy

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"sublet/internal/model/timeline"
)

// timetableHorizon is how far ahead an opening is looked for. Daylight saving
// can skip a short one, so a week is not enough.
const timetableHorizon = 2*timeline.Week + timeline.Day

// timetable never lends in office hours, or a lead before them, and learns
// nothing. The office is open whenever the local clock shows its hours: an hour
// that daylight saving repeats counts twice, and one that it skips not at all.
type timetable struct {
	office Office
	zone   *time.Location
}

func (timetable) Observe(timeline.Segment) {}

// first returns when the office is next open, or next shut. If that is past the
// horizon, it returns the horizon and false.
func (t timetable) first(from time.Time, open bool) (time.Time, bool) {
	ahead := timeline.Span{Start: from, End: from.Add(timetableHorizon)}
	for stretch := range timeline.Stretches(ahead, t.zone) {
		if l := t.office.next(stretch.From, stretch.To, open); l < stretch.To {
			return timeline.Later(from, stretch.Time(l)), true
		}
	}
	return ahead.End, false
}

func (t timetable) Decide(q Query) Verdict {
	opens, _ := t.first(q.Now, true)
	if reclaim := opens.Add(-q.Lead); reclaim.After(q.Now) {
		return Verdict{Lend: true, Until: reclaim}
	}
	closes, _ := t.first(opens, false)
	return Verdict{Until: closes}
}

func (t timetable) Explain(q Query) Explanation {
	opens, ever := t.first(q.Now, true)
	if !ever {
		return Explanation{Because: "no office hours are set"}
	}
	if opens.After(q.Now) {
		return Explanation{Because: "office hours start at " + timeline.SayTime(opens, q.Now, t.zone), Return: opens}
	}
	closes, ever := t.first(q.Now, false)
	if !ever {
		return Explanation{Because: "office hours take up the whole week"}
	}
	return Explanation{Because: "office hours last until " + timeline.SayTime(closes, q.Now, t.zone)}
}

// Office is the hours, the same on each of some days of the week, in which the
// timetable policy does not lend. The zero value is never open.
type Office struct {
	// days says on which days it opens, from Monday.
	days [7]bool
	// opens is a time of day. The length is at most a day, and may pass midnight.
	opens, length time.Duration
}

const noOffice = "none"

var (
	officeText  = regexp.MustCompile(`^([a-z][a-z, -]*?)[ ,]*(\d\d?)(?::(\d\d))? *- *(\d\d?)(?::(\d\d))?$`)
	errNoOffice = errors.New(`write days and 24-hour times, as in "Mon-Fri 09:00-17:00" or "Mon,Wed 22:00-06:00"`)
)

// DefaultOffice returns Mon-Fri 09:00-17:00.
func DefaultOffice() Office {
	return Office{[7]bool{true, true, true, true, true}, 9 * time.Hour, 8 * time.Hour}
}

// Widened returns the office with each end moved out by the given time, or in
// if that is negative, to the nearest minute. From 12 hours either way it is
// open for 24 hours at a time, or never. A wider office holds a narrower one.
func (o Office) Widened(by time.Duration) Office {
	by = max(-timeline.Day, min(by, timeline.Day)).Round(time.Minute)
	length := min(o.length+2*by, timeline.Day)
	if o.length == 0 || length <= 0 {
		return Office{}
	}
	opens := o.opens - ((length - o.length) / 2).Truncate(time.Minute)
	// The opening may have moved to the day before or the day after.
	shift := int((opens+timeline.Day)/timeline.Day) - 1
	widened := Office{opens: opens - time.Duration(shift)*timeline.Day, length: length}
	for day, open := range o.days {
		widened.days[(day+shift+7)%7] = open
	}
	return widened
}

// Type implements pflag.Value.
func (Office) Type() string { return "hours" }

// Set reads days and hours, such as "Mon-Fri 09:00-17:00", or "none". Hours
// that end no later than they start end on the next day.
func (o *Office) Set(text string) error {
	text = strings.ToLower(strings.Join(strings.Fields(strings.ReplaceAll(text, "–", "-")), " "))
	if text == noOffice {
		*o = Office{}
		return nil
	}
	parts := officeText.FindStringSubmatch(text)
	if parts == nil {
		return errNoOffice
	}
	days, err := parseDays(parts[1])
	if err != nil {
		return err
	}
	opens, opensOK := timeOfDay(parts[2], parts[3])
	closes, closesOK := timeOfDay(parts[4], parts[5])
	switch {
	case !opensOK || !closesOK || opens == timeline.Day:
		return fmt.Errorf("a time is not on the clock; %w", errNoOffice)
	case closes <= opens && (len(parts[4]) == 1 || parts[5] == ""):
		return fmt.Errorf("%q could be morning or afternoon; %w", parts[4], errNoOffice)
	case closes <= opens:
		closes += timeline.Day
	}
	*o = Office{days, opens, closes - opens}
	return nil
}

func timeOfDay(hour, minute string) (time.Duration, bool) {
	h, _ := strconv.Atoi(hour)
	m, _ := strconv.Atoi(minute)
	t := time.Duration(60*h+m) * time.Minute
	return t, m < 60 && t <= timeline.Day
}

func dayName(fromMonday int) string { return time.Weekday((fromMonday + 1) % 7).String() }

func parseDays(text string) (days [7]bool, err error) {
	for run := range strings.SplitSeq(text, ",") {
		from, to, isRun := strings.Cut(run, "-")
		if !isRun {
			to = from
		}
		day, err := parseDay(from)
		if err != nil {
			return days, err
		}
		last, err := parseDay(to)
		if err != nil {
			return days, err
		}
		for ; day != last; day = (day + 1) % 7 {
			days[day] = true
		}
		days[last] = true
	}
	return days, nil
}

func parseDay(text string) (int, error) {
	text = strings.TrimSpace(text)
	for day := range 7 {
		if len(text) >= 2 && strings.HasPrefix(strings.ToLower(dayName(day)), text) {
			return day, nil
		}
	}
	return 0, fmt.Errorf("%.20q is not a day of the week; %w", text, errNoOffice)
}

// String returns the text that Set reads as the same office.
func (o Office) String() string {
	if o.length == 0 {
		return noOffice
	}
	var runs []string
	for day := 0; day < 7; day++ {
		if !o.days[day] {
			continue
		}
		run := dayName(day)[:3]
		if n := slices.Index(append(slices.Clone(o.days[day:]), false), false); n > 1 {
			day += n - 1
			run += "-" + dayName(day)[:3]
		}
		runs = append(runs, run)
	}
	closes := o.opens + o.length
	if closes > timeline.Day {
		closes -= timeline.Day
	}
	clock := func(t time.Duration) string { return fmt.Sprintf("%02d:%02d", t/time.Hour, t%time.Hour/time.Minute) }
	return strings.Join(runs, ",") + " " + clock(o.opens) + "-" + clock(closes)
}

// next returns the first reading of the clock, from l on, at which the office
// is open, or at which it is shut. It returns limit if none comes before that.
func (o Office) next(l, limit timeline.Local, open bool) timeline.Local {
	for day := l.Day() - 1; l < limit; day++ {
		opens := timeline.Local(day)*timeline.DaySeconds + timeline.Local(o.opens/time.Second)
		closes := opens + timeline.Local(o.length/time.Second)
		switch {
		case opens > l && !open:
			return l
		case opens >= limit:
			return limit
		case !o.days[(day%7+7)%7] || closes <= l:
		case open:
			return max(l, opens)
		default:
			l = closes
		}
	}
	return limit
}
