package table

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"sublet/internal/format/text"
)

// The years that a file may name. Anything outside is a placeholder or a typing
// error, and would cost time and memory in proportion.
const (
	FirstYear = 1971
	LastYear  = 2199
)

// A file may cover MaxYears, each of which is as long as a leap year.
const (
	MaxYears  = 30
	LeapYear  = 366 * 24 * time.Hour
	MaxExtent = MaxYears * LeapYear
)

const monthNames = `(JAN(?:UARY)?|FEB(?:RUARY)?|MAR(?:CH)?|APR(?:IL)?|MAY|JUNE?|JULY?|AUG(?:UST)?|SEP(?:T|TEMBER)?|OCT(?:OBER)?|NOV(?:EMBER)?|DEC(?:EMBER)?)\.?`

var (
	yearFirst = text.LazyPattern(`^(\d{4})[-/.](\d\d?)[-/.](\d\d?)` +
		`(?:(?:T|,? +(?:AT )?)(\d\d?)[:.](\d\d)(?:[:.](\d\d)(?:[.,](\d{1,9}))?)? *(?:([AP])\.?M\.?)?)?` +
		` *(Z|UTC|GMT|(?:UTC|GMT)?[+-]\d\d(?::?\d\d)?)?$`)
	yearLast = regexp.MustCompile(`^(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)\b(.*)$`)
	weekday  = text.LazyPattern(`^(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*\.?,? +`)
	// rewrites turn the other spellings that are not ambiguous into yearFirst.
	rewrites = []struct {
		from func() *regexp.Regexp
		to   string
	}{
		{text.LazyPattern(`^(\d\d?)(?:ST|ND|RD|TH|\.)?[- /]` + monthNames + `[- /,]+(\d{4})`), "$3-$2-$1"},
		{text.LazyPattern(`^(\d\d?)[- /]` + monthNames + `[- /](\d\d)( |$)`), "20$3-$2-$1$4"},
		{text.LazyPattern(`^` + monthNames + ` +(\d\d?)(?:ST|ND|RD|TH)?,? +(\d{4})`), "$3-$1-$2"},
		{text.LazyPattern(`^` + monthNames + ` +(\d\d?) +([\d:]+(?: UTC| GMT)?) (\d{4})`), "$4-$1-$2 $3"},
		{text.LazyPattern(`^(\d{4})(\d\d)(\d\d)[T ]?(\d\d)(\d\d)(\d\d)`), "$1-$2-$3 $4:$5:$6"},
	}
	monthName = text.LazyPattern(monthNames)
)

// ParseTime reads RFC 3339, and other spellings that put the year first or name
// the month. A time with no offset is in zone, and is an error if zone is nil.
func ParseTime(text string, zone *time.Location) (time.Time, error) {
	return (&Input{Options: Options{Zone: zone}, flagless: true}).Time(text)
}

// Time is ParseTime, with the input's options.
func (in *Input) Time(text string) (time.Time, error) {
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t, err = in.ParseLoosely(text)
	}
	if err == nil {
		err = CheckYear(t)
	}
	if err != nil {
		return time.Time{}, fmt.Errorf("%.60q %w", text, err)
	}
	return t, nil
}

// CheckYear refuses a time outside the years that a file may name.
func CheckYear(t time.Time) error {
	if year := t.UTC().Year(); year < FirstYear || year > LastYear {
		return fmt.Errorf("is outside the years %d to %d", FirstYear, LastYear)
	}
	return nil
}

// The ways in which a time is refused. Each completes a sentence that begins with the time.
var (
	errNotATime  = errors.New("is not a time; write it like 2025-03-31T09:15:00+02:00")
	errYearLast  = errors.New("does not say which is the day and which the month; put the year first, as in 2025-03-31T09:15:00+02:00")
	ErrNoSuchDay = errors.New("is not on the calendar or the clock")
	ErrNoZone    = errors.New("has no UTC offset; name its zone with --tz, as in --tz Europe/Lisbon")
	errSkipped   = errors.New("was skipped when the clocks went forward; check --tz, or add its UTC offset")
	ErrRepeated  = errors.New("came twice when the clocks went back")
)

// ParseLoosely is Time without the check of the year, and its errors do not quote the text.
func (in *Input) ParseLoosely(text string) (time.Time, error) {
	// The commonest spelling is spared the patterns.
	if clock, err := time.Parse(time.DateTime, text); err == nil {
		return in.local(clock)
	}
	parts := yearFirst().FindStringSubmatch(text)
	if parts == nil {
		text = normalize(text)
		parts = yearFirst().FindStringSubmatch(text)
	}
	switch {
	case parts == nil && yearLast.MatchString(text):
		return time.Time{}, errYearLast
	case parts == nil:
		return time.Time{}, errNotATime
	}
	clock, err := clockOf(parts[1:8], parts[8])
	if err != nil {
		return time.Time{}, err
	}
	if parts[9] != "" {
		return atOffset(clock, strings.TrimLeft(parts[9], "ZUTCGM"))
	}
	return in.local(clock)
}

// normalize puts the year first and the month as a number, where it can.
func normalize(text string) string {
	text = weekday().ReplaceAllString(strings.Join(strings.Fields(strings.ToUpper(text)), " "), "")
	for _, spelling := range rewrites {
		if spelling.from().MatchString(text) {
			text = spelling.from().ReplaceAllString(text, spelling.to)
			break
		}
	}
	return monthName().ReplaceAllStringFunc(text, func(name string) string {
		month, _ := time.Parse("Jan", name[:3])
		return strconv.Itoa(int(month.Month()))
	})
}

// clockOf returns, in UTC, the reading of a clock from the digits of its year
// down to its decimals, and "A" or "P" if it is a 12-hour clock.
func clockOf(digits []string, half string) (time.Time, error) {
	digits[6] = (digits[6] + "000000000")[:9]
	var n [7]int
	for i := range n {
		n[i], _ = strconv.Atoi(digits[i])
	}
	if half != "" {
		if n[3] > 12 {
			return time.Time{}, ErrNoSuchDay
		}
		n[3] %= 12
		if half == "P" {
			n[3] += 12
		}
	}
	day, dayEnds := time.Date(n[0], time.Month(n[1]), n[2], 0, 0, 0, 0, time.UTC), [4]int(n[3:]) == [4]int{24}
	if int(day.Month()) != n[1] || day.Day() != n[2] || n[3] > 23 && !dayEnds || n[4] > 59 || n[5] > 59 {
		return time.Time{}, ErrNoSuchDay
	}
	return time.Date(n[0], time.Month(n[1]), n[2], n[3], n[4], n[5], n[6], time.UTC), nil
}

func atOffset(clock time.Time, offset string) (time.Time, error) {
	if offset == "" {
		return clock, nil
	}
	zoned, err := time.Parse("-0700", (strings.Replace(offset, ":", "", 1) + "00")[:5])
	if err != nil {
		return time.Time{}, ErrNoSuchDay
	}
	_, seconds := zoned.Zone()
	return clock.Add(-time.Duration(seconds) * time.Second).In(time.FixedZone("", seconds)), nil
}

// local returns the instant at which the zone's clock shows what clock shows in UTC.
func (in *Input) local(clock time.Time) (time.Time, error) {
	if in.Zone == nil {
		return time.Time{}, ErrNoZone
	}
	switch found := Instants(clock, in.Zone); {
	case len(found) == 0:
		return time.Time{}, errSkipped
	case len(found) == 1 || in.Repeated == Earlier:
		return found[0], nil
	case in.Repeated == Later:
		return found[1], nil
	}
	return time.Time{}, fmt.Errorf("%w; %s", ErrRepeated, in.remedy("say which is meant with --repeated-hour earlier or later", "add its UTC offset"))
}

// Instants returns, in order, each instant at which the zone's clock shows what
// clock shows in UTC. There are two at most.
func Instants(clock time.Time, zone *time.Location) []time.Time {
	var found []time.Time
	for _, near := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
		_, offset := clock.Add(near).In(zone).Zone()
		t := clock.Add(-time.Duration(offset) * time.Second).In(zone)
		if _, actual := t.Zone(); actual == offset && (found == nil || !found[0].Equal(t)) {
			found = append(found, t)
		}
	}
	return found
}

// LooksLikeTime reports whether a cell holds a date, even an ambiguous one.
func LooksLikeTime(cell string) bool {
	text := normalize(cell)
	return yearFirst().MatchString(text) || yearLast.MatchString(text)
}
