package presence

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"sublet/internal/format/table"
	"sublet/internal/model/timeline"
)

// weekdayCycle is the most years after which a date falls on the same weekday
// again, which is that of 29 February. The least is five.
const weekdayCycle = 28

var fourDigits = regexp.MustCompile(`\d{4}`)

// dayOfYear is a date with a weekday and no year.
type dayOfYear struct {
	weekday string
	month   time.Month
	day     int
	clock   string
}

func parseDayOfYear(stamp string) (dayOfYear, error) {
	fields := strings.Fields(stamp)
	for _, layout := range []string{"Jan 2", "2 Jan"} {
		if date, err := time.Parse(layout, fields[1]+" "+fields[2]); err == nil {
			return dayOfYear{fields[0], date.Month(), date.Day(), fields[3]}, nil
		}
	}
	return dayOfYear{}, fmt.Errorf("%q %w", stamp, table.ErrNoSuchDay)
}

// years lists those of a range in which the date falls on its weekday.
func (d dayOfYear) years(from, to int) []int {
	var years []int
	for year := from; year <= to; year++ {
		if date := d.in(year); date.Day() == d.day && date.Weekday().String()[:3] == d.weekday {
			years = append(years, year)
		}
	}
	return years
}

func (d dayOfYear) in(year int) time.Time {
	return time.Date(year, d.month, d.day, 0, 0, 0, 0, time.UTC)
}

// isAtEpoch reports whether a clock that starts from zero shows the date, within minutes
// or, loosely, within a day.
func (d dayOfYear) isAtEpoch(year int, zone *time.Location, loosely bool) bool {
	at, err := time.ParseInLocation("2006-01-02 15:04", d.in(year).Format("2006-01-02 ")+d.clock[:len("15:04")], cmp.Or(zone, time.UTC))
	since := at.Sub(time.Unix(0, 0)).Abs()
	return err == nil && (since < 10*time.Minute || loosely && since < timeline.Day)
}

// addYears gives a year to each row that has none. One row's comes from --year
// or the closing line. Each other's is the one near its neighbour's in which its
// weekday is right.
func addYears(in *table.Input, rows []lastRow, begins string) error {
	var bare []*lastRow
	var dates []dayOfYear
	for i := range rows {
		if row := &rows[i]; !fourDigits.MatchString(row.from) {
			date, err := parseDayOfYear(row.from)
			if err != nil {
				return in.At(row.line, err)
			}
			bare, dates = append(bare, row), append(dates, date)
		}
	}
	if len(bare) == 0 {
		return nil
	}
	year, err := anchorYear(in, dates, begins)
	if err != nil {
		return in.At(bare[0].line, err)
	}
	if in.Year == 0 {
		slices.Reverse(bare)
		slices.Reverse(dates)
	}
	for i, date := range dates {
		// Five years in a row hold each weekday of a date once at most.
		near := date.years(year-2, year+2)
		if epoch := date.years(1969, 1970); epoch != nil && date.isAtEpoch(epoch[0], in.Zone, near == nil) {
			near = epoch
		} else if near != nil && bare[i].role != lastBoot {
			// A boot may have been dated before the clock was set.
			year = near[0]
		}
		switch {
		case near != nil:
			bare[i].from = fmt.Sprintf("%d-%02d-%02d %s", near[0], date.month, date.day, date.clock)
		case bare[i].role == lastBoot:
			bare[i].from = ""
		default:
			return in.At(bare[i].line, fmt.Errorf("%q is not such a weekday in any year near %d; save the years too, with `last -F`", bare[i].from, year))
		}
	}
	return nil
}

// anchorYear returns the year of the first date if --year is given, and
// otherwise of the last, which is the oldest.
func anchorYear(in *table.Input, dates []dayOfYear, begins string) (int, error) {
	newest, oldest := dates[0], dates[len(dates)-1]
	if in.Year != 0 {
		if slices.ContainsFunc(dates, func(d dayOfYear) bool { return d.years(in.Year, in.Year) != nil }) {
			return in.Year, nil
		}
		return 0, fmt.Errorf("the weekdays do not fit --year %d; they fit %s", in.Year, formatYears(newest.years(in.Year-11, in.Year+11)))
	}
	first, err := table.ParseTime(begins, time.UTC)
	if err != nil {
		now := time.Now().Year()
		return 0, fmt.Errorf("the dates have no year, and the closing line gives none; say that of the newest row with --year (its weekday fits %s), and name the zone with --tz",
			formatYears(newest.years(now-weekdayCycle/2, now)))
	}
	for _, year := range oldest.years(first.Year()-1, first.Year()+2*weekdayCycle) {
		// The clock may have been set back after the first record.
		if oldest.in(year).After(first.AddDate(0, 0, -3)) {
			in.Summary.Notef("The dates have no year. The oldest is read as in %d, the first year since the file's beginning (%s) that its weekday fits.", year, begins)
			return year, nil
		}
	}
	return 0, fmt.Errorf("the weekdays fit no year from %d on; save the years too, with `last -F`", first.Year())
}

func formatYears(years []int) string {
	var words []string
	for _, year := range years {
		words = append(words, strconv.Itoa(year))
	}
	return strings.Join(words, ", ")
}
