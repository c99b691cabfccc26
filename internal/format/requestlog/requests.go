// Package requestlog reads and writes logs of requests for images, and the tables that
// describe a lab to the preload commands.
package requestlog

import (
	"encoding/csv"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"sublet/internal/format/table"
	"sublet/internal/model/preload"
)

// The limits of a request log, which is held in memory.
const (
	maxRequests = 5_000_000
	maxImages   = 100_000
)

var (
	// ImageColumn has the names that tables give an image.
	ImageColumn    = table.Column{"image", "image name", "model", "application"}
	durationColumn = table.Column{"duration_s", "duration seconds", "duration"}
	plainNumber    = regexp.MustCompile(`^\+?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)
)

var (
	arrivalColumn = table.Column{
		"arrival", "arrival time", "arrived", "arrived at", "request time", "requested", "requested at", "time", "timestamp", "date time",
	}
	// A table with these names alone may as well be one of sessions.
	looseArrivalNames = table.Column{"start", "start time", "started", "date"}
	requestImages     = slices.Concat(ImageColumn, table.Column{"image id", "model name", "environment", "app"})
	requestLengths    = slices.Concat(table.Column{"duration_s"}, table.LengthUnits.Column("duration", "length", "session length", "hold time", "service time"))
	requestEnds       = table.Column{"end", "end time", "ended", "released", "released at"}
)

// Sniff reports whether the input's header is that of a request log.
func Sniff(in *table.Input) bool {
	return in.HasHeader(arrivalColumn, requestImages, requestLengths) || in.HasHeader(arrivalColumn, requestImages, requestEnds) ||
		in.HasHeader(looseArrivalNames, table.Column{"image", "image name"}) && !in.HasHeader(looseArrivalNames, table.Column{"machine", "host", "computer"})
}

// MissingColumn names the column that a table lacks, if its others are those
// of a request log. It returns "" for a table that has any of the others, which
// is of another kind.
func MissingColumn(in *table.Input, others table.Column) string {
	arrivals, images := table.Column{"arrival", "arrival time", "arrived", "arrived at", "request time", "requested at"}, table.Column{"image", "image name", "image id"}
	hasLength := func(beside table.Column) bool {
		return in.HasHeader(beside, requestLengths) || in.HasHeader(beside, requestEnds)
	}
	switch {
	case in.HasHeader(others) || Sniff(in):
		return ""
	case hasLength(arrivals):
		return "an image column"
	case in.HasHeader(arrivals, images):
		return "a duration_s or an end column"
	case hasLength(images):
		return "an arrival column"
	}
	return ""
}

// Read reads a request log, with the columns arrival, image, and
// duration_s or else end. It returns at least one request, in order of arrival;
// each keeps its row number and its UTC offset.
func Read(in *table.Input) ([]preload.Request, error) {
	columns := []table.Column{slices.Concat(arrivalColumn, looseArrivalNames), requestImages, requestLengths}
	byEnd := !in.HasHeader(columns...) && in.HasHeader(columns[0], columns[1], requestEnds)
	if byEnd {
		columns[2] = requestEnds
	}
	rows, err := in.Table(columns)
	if err != nil {
		return nil, err
	}
	in.DetectDecimal(rows.Layout, 2)
	var requests []preload.Request
	names, lengths := imageNames{}, table.NewLengthColumn(in, rows.Header(2), columns[2])
	err = rows.EachOfSome(func(number int, cells []string) (err error) {
		request := preload.Request{Row: number}
		if number > maxRequests {
			return fmt.Errorf("more than %d requests, which is the limit; split the log", maxRequests)
		}
		if request.Arrival, err = in.Time(cells[0]); err != nil {
			return fmt.Errorf("arrival %w", err)
		}
		if request.Image, err = names.parse(cells[1]); err != nil {
			return err
		}
		if byEnd {
			request.Duration, err = timeUntil(in, cells[2], request.Arrival)
		} else {
			request.Duration, err = lengths.Read(cells[2])
		}
		if err == nil && (request.Duration < 0 || request.Duration > 10*table.LeapYear) {
			err = fmt.Errorf("%.60q makes a duration that is negative or more than ten years", cells[2])
		}
		if err != nil {
			return fmt.Errorf("%s %w", columns[2][0], err)
		}
		requests = append(requests, request)
		return nil
	})
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(requests, func(a, b preload.Request) int { return a.Arrival.Compare(b.Arrival) })
	if first, last := requests[0], requests[len(requests)-1]; last.Arrival.Sub(first.Arrival) > table.MaxExtent {
		return nil, fmt.Errorf("%s: request %d is in %d and request %d in %d, and the limit is %d years",
			in.Name, first.Row, first.Arrival.Year(), last.Row, last.Arrival.Year(), table.MaxYears)
	}
	return requests, nil
}

func timeUntil(in *table.Input, cell string, from time.Time) (time.Duration, error) {
	end, err := in.Time(cell)
	return end.Sub(from), err
}

// imageNames checks each name once, and keeps one copy of it.
type imageNames map[string]string

func (n imageNames) parse(cell string) (string, error) {
	if name, known := n[cell]; known {
		return name, nil
	}
	cell = strings.Clone(cell)
	name := table.FromText(cell)
	if len(n) >= maxImages {
		return "", fmt.Errorf("more than %d images, which is the limit", maxImages)
	}
	if err := table.CheckNameOf("image", name); err != nil {
		return "", err
	}
	n[cell] = name
	return name, nil
}

func parseSecondsCell(column, cell string) (time.Duration, error) {
	seconds, err := strconv.ParseFloat(cell, 64)
	switch {
	case err == nil && seconds < 0:
		return 0, fmt.Errorf("%s %.60q is negative", column, cell)
	case !plainNumber.MatchString(cell):
		return 0, fmt.Errorf("%s %.60q is not a number of seconds; write it like 1800 or 1800.5", column, cell)
	case seconds > (10 * table.LeapYear).Seconds():
		return 0, fmt.Errorf("%s %.60q is more than ten years", column, cell)
	}
	return table.KnownSeconds(seconds), nil
}

func secondsCell(d time.Duration) string {
	return strconv.FormatFloat(float64(d.Microseconds())/1e6, 'f', -1, 64)
}

// Write writes a request log.
func Write(w io.Writer, requests []preload.Request) error {
	rows := csv.NewWriter(w)
	// The writer keeps its first error until it is flushed.
	_ = rows.Write([]string{"arrival", "image", "duration_s"})
	for _, r := range requests {
		_ = rows.Write([]string{r.Arrival.Format(time.RFC3339Nano), table.AsText(r.Image), secondsCell(r.Duration)})
	}
	rows.Flush()
	return rows.Error()
}

// WriteEvents writes the events that simulate emits, as they come.
func WriteEvents(w io.Writer, simulate func(emit func(preload.Event)) error) error {
	rows := csv.NewWriter(w)
	number := func(n int) string {
		if n == 0 {
			return ""
		}
		return strconv.Itoa(n)
	}
	_ = rows.Write([]string{"time_s", "event", "machine", "image", "request"})
	err := simulate(func(e preload.Event) {
		_ = rows.Write([]string{secondsCell(e.Time), string(e.Kind), number(e.Machine), table.AsText(e.Image), number(e.Request)})
	})
	if err != nil {
		return err
	}
	rows.Flush()
	return rows.Error()
}
