package format

import (
	"encoding/csv"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"sublet/internal/model/preload"
)

// The limits of a request log, which is held in memory.
const (
	maxRequests = 5_000_000
	maxImages   = 100_000
)

var (
	imageColumn    = column{"image", "image name", "model", "application"}
	durationColumn = column{"duration_s", "duration seconds", "duration"}
	plainNumber    = regexp.MustCompile(`^\+?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)
)

var (
	arrivalColumn = column{
		"arrival", "arrival time", "arrived", "arrived at", "request time", "requested", "requested at", "time", "timestamp", "date time",
	}
	// A table with these names alone may as well be one of sessions.
	looseArrivalNames = column{"start", "start time", "started", "date"}
	requestImages     = slices.Concat(imageColumn, column{"image id", "model name", "environment", "app"})
	requestLengths    = slices.Concat(column{"duration_s"}, withUnits(lengthEndings, "duration", "length", "session length", "hold time", "service time"))
	requestEnds       = column{"end", "end time", "ended", "released", "released at"}
)

func sniffRequests(in *Input) bool {
	return in.hasHeader(arrivalColumn, requestImages, requestLengths) || in.hasHeader(arrivalColumn, requestImages, requestEnds) ||
		in.hasHeader(looseArrivalNames, column{"image", "image name"}) && !in.hasHeader(looseArrivalNames, column{"machine", "host", "computer"})
}

// lackingRequestColumn names the column that a table lacks, if its others are those
// of a request log and of nothing else.
func (in *Input) lackingRequestColumn() string {
	arrivals, images := column{"arrival", "arrival time", "arrived", "arrived at", "request time", "requested at"}, column{"image", "image name", "image id"}
	others := slices.Concat(machineColumn, jobColumns[jobProcs], jobColumns[jobRequestedProcs], jobColumns[jobNodes], jobColumns[jobWait],
		jobColumns[jobLimit], column{"job", "job id", "submit"})
	hasLength := func(beside column) bool {
		return in.hasHeader(beside, requestLengths) || in.hasHeader(beside, requestEnds)
	}
	switch {
	case in.hasHeader(others) || sniffRequests(in):
		return ""
	case hasLength(arrivals):
		return "an image column"
	case in.hasHeader(arrivals, images):
		return "a duration_s or an end column"
	case hasLength(images):
		return "an arrival column"
	}
	return ""
}

// readRequests reads a request log, with the columns arrival, image, and
// duration_s or else end. It returns at least one request, in order of arrival;
// each keeps its row number and its UTC offset.
func readRequests(in *Input) ([]preload.Request, error) {
	columns := []column{slices.Concat(arrivalColumn, looseArrivalNames), requestImages, requestLengths}
	byEnd := !in.hasHeader(columns...) && in.hasHeader(columns[0], columns[1], requestEnds)
	if byEnd {
		columns[2] = requestEnds
	}
	rows, err := in.table(columns)
	if err != nil {
		return nil, err
	}
	in.settleDecimal(rows.layout, 2)
	var requests []preload.Request
	names, lengths := imageNames{}, newLengthColumn(in, cellAt(rows.names, rows.index[2]), columns[2])
	err = rows.each(func(cells []string) (err error) {
		request := preload.Request{Row: len(requests) + 1}
		if request.Row > maxRequests {
			return fmt.Errorf("more than %d requests, which is the limit; split the log", maxRequests)
		}
		if request.Arrival, err = in.time(cells[0]); err != nil {
			return fmt.Errorf("arrival %w", err)
		}
		if request.Image, err = names.parse(cells[1]); err != nil {
			return err
		}
		if byEnd {
			request.Duration, err = in.timeUntil(cells[2], request.Arrival)
		} else {
			request.Duration, err = lengths.read(cells[2])
		}
		if err == nil && (request.Duration < 0 || request.Duration > 10*year) {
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
	return orderRequests(in.Source, requests)
}

func (in *Input) timeUntil(cell string, from time.Time) (time.Duration, error) {
	end, err := in.time(cell)
	return end.Sub(from), err
}

func orderRequests(source Source, requests []preload.Request) ([]preload.Request, error) {
	if len(requests) == 0 {
		return nil, fmt.Errorf("%s: there are no rows below the header", source.Name)
	}
	slices.SortStableFunc(requests, func(a, b preload.Request) int { return a.Arrival.Compare(b.Arrival) })
	if first, last := requests[0], requests[len(requests)-1]; last.Arrival.Sub(first.Arrival) > maxYears*year {
		return nil, fmt.Errorf("%s: request %d is in %d and request %d in %d, and the limit is %d years",
			source.Name, first.Row, first.Arrival.Year(), last.Row, last.Arrival.Year(), maxYears)
	}
	return requests, nil
}

// imageNames checks each name once, and keeps one copy of it.
type imageNames map[string]string

func (n imageNames) parse(cell string) (string, error) {
	if name, known := n[cell]; known {
		return name, nil
	}
	cell = strings.Clone(cell)
	name := fromText(cell)
	switch {
	case len(n) >= maxImages:
		return "", fmt.Errorf("more than %d images, which is the limit", maxImages)
	case len(name) > maxNameBytes:
		return "", fmt.Errorf("the image name %.20q... is longer than %d bytes", name, maxNameBytes)
	case !utf8.ValidString(name):
		return "", fmt.Errorf("the image name %q is not UTF-8; save the file as UTF-8", name)
	case strings.ContainsFunc(name, unicode.IsControl):
		return "", fmt.Errorf("the image name %q holds a control character", name)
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
	case seconds > (10 * year).Seconds():
		return 0, fmt.Errorf("%s %.60q is more than ten years", column, cell)
	}
	return time.Duration(seconds*1e6+0.5) * time.Microsecond, nil
}

func secondsCell(d time.Duration) string {
	return strconv.FormatFloat(float64(d.Microseconds())/1e6, 'f', -1, 64)
}

// WriteRequests writes a request log.
func WriteRequests(w io.Writer, requests []preload.Request) error {
	rows := csv.NewWriter(w)
	// The writer keeps its first error until it is flushed.
	_ = rows.Write([]string{"arrival", "image", "duration_s"})
	for _, r := range requests {
		_ = rows.Write([]string{r.Arrival.Format(time.RFC3339Nano), AsText(r.Image), secondsCell(r.Duration)})
	}
	rows.Flush()
	return rows.Error()
}

// WritePreloadEvents writes the events that simulate emits, as they come.
func WritePreloadEvents(w io.Writer, simulate func(emit func(preload.Event)) error) error {
	rows := csv.NewWriter(w)
	number := func(n int) string {
		if n == 0 {
			return ""
		}
		return strconv.Itoa(n)
	}
	_ = rows.Write([]string{"time_s", "event", "machine", "image", "request"})
	err := simulate(func(e preload.Event) {
		_ = rows.Write([]string{secondsCell(e.Time), string(e.Kind), number(e.Machine), AsText(e.Image), number(e.Request)})
	})
	if err != nil {
		return err
	}
	rows.Flush()
	return rows.Error()
}
