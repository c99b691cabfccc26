package ical

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strings"

	"sublet/internal/format/fileio"
	"sublet/internal/format/text"

	"github.com/emersion/go-ical"
)

// The decoder holds a whole file, recurses for each component, and takes the square
// of a parameter's length.
const (
	maxCalendarBytes = 64 << 20
	maxCalendarLines = 2_000_000
	maxComponents    = 400_000
	maxParamBytes    = 8 << 10
	// maxBadLines bounds how often the decoder starts again.
	maxBadLines = 100
)

var (
	errCalendarTooLarge = errors.New("the calendar is larger than 64 MiB, which is the limit; export a shorter period")

	componentBegins = regexp.MustCompile(`(?i)BEGIN:`)
	beforeValue     = regexp.MustCompile(`^(?:[^":]|"[^"]*"?)*`)
	// looseLayout is what editors leave: space after a component's name or on a line by
	// itself, and a blank line inside a folded one.
	looseLayout = text.LazyPattern(`(?im)^((?:BEGIN|END):\w+)?[ \t]+$|\n+(\n[ \t]+\S)`)
	// affectsTime matches the lines without which an event could be misread.
	affectsTime = text.LazyPattern(`(?i)^\s*(?:BEGIN|END|DT(?:START|END)|DURATION|R(?:RULE|DATE|ECURRENCE-ID)|EX(?:DATE|RULE)|TZ|STATUS|SEQUENCE|UID|LOCATION|CATEGORIES|X-SUBLET)[^a-z -]|^\s*TZ[IO]`)
)

// decodeCalendars returns a file's calendars, of which it may hold several. It passes
// over a line that the decoder refuses, unless that affects an event's time.
func decodeCalendars(source fileio.Source) (calendars []*ical.Calendar, err error) {
	rest, err := calendarText(source)
	if err != nil {
		return nil, err
	}
	for line, bad := 1, 0; componentBegins.MatchString(rest); {
		calendar, used, err := decodeFirst(rest)
		if err == nil {
			calendars, line, rest = append(calendars, calendar), line+strings.Count(rest[:used], "\n"), rest[used:]
			continue
		}
		from := lastContentLine(rest[:used])
		refused := rest[from:used]
		bad++
		switch {
		case errors.Is(err, io.EOF):
			err = errors.New("the file is cut short: there is no END:VCALENDAR")
		case bad > maxBadLines:
			err = fmt.Errorf("more than %d lines are not iCalendar, which is the limit", maxBadLines)
		case affectsTime().MatchString(refused):
			err = fmt.Errorf("%.60q: %.120s", strings.TrimSpace(refused), strings.TrimPrefix(err.Error(), "ical: "))
		default:
			rest = rest[:from] + strings.Repeat("\n", strings.Count(refused, "\n")) + rest[used:]
			continue
		}
		return nil, fmt.Errorf("%s:%d: %w", source.Name, line+strings.Count(rest[:from], "\n"), err)
	}
	return calendars, nil
}

// calendarText reads a file that is within the limits.
func calendarText(source fileio.Source) (string, error) {
	r, err := source.Text()
	if err != nil {
		return "", err
	}
	var whole strings.Builder
	_, err = io.Copy(&whole, &fileio.LimitedReader{Reader: r, Left: maxCalendarBytes, Err: errCalendarTooLarge})
	content := whole.String()
	switch first, _, _ := strings.Cut(strings.TrimSpace(content), "\n"); {
	case err != nil:
		err = fileio.ReadError(err)
	case first == "":
		err = errors.New("the file is empty; it should begin with BEGIN:VCALENDAR")
	case !componentBegins.MatchString(content):
		err = fmt.Errorf("found %.60q where an iCalendar (.ics) file has BEGIN:VCALENDAR", first)
	case strings.Count(content, "\n") > maxCalendarLines || strings.Count(strings.ToUpper(content), "\nBEGIN") > maxComponents:
		err = fmt.Errorf("more than %d lines, or %d events and alarms, which are the limits; export a shorter period", maxCalendarLines, maxComponents)
	default:
		if content = looseLayout().ReplaceAllString(content, "$1$2"); !hasLongParams(content) {
			return content, nil
		}
		err = errors.New("a property's parameters are longer than 8 KiB, which is the limit")
	}
	return "", fmt.Errorf("%s:1: %w", source.Name, err)
}

func hasLongParams(content string) bool {
	for line := range strings.Lines(strings.NewReplacer("\n ", "", "\n\t", "").Replace(content)) {
		if len(line) > maxParamBytes && len(beforeValue.FindString(line[:maxParamBytes])) == maxParamBytes {
			return true
		}
	}
	return false
}

// decodeFirst also returns how much of the text the decoder has taken.
func decodeFirst(content string) (calendar *ical.Calendar, used int, err error) {
	unread := strings.NewReader(content)
	// The decoder adds no buffer to one that has its own.
	buffered := bufio.NewReader(unread)
	defer func() {
		// It panics on some parameters, such as text after a closing quote.
		used = len(content) - unread.Len() - buffered.Buffered()
		if recover() != nil {
			err = errors.New("its parameters are malformed")
		}
	}()
	calendar, err = ical.NewDecoder(buffered).Decode()
	return calendar, 0, err
}

// lastContentLine returns where the last line begins, with those that are folded into it.
func lastContentLine(content string) int {
	for end := len(content) - 1; ; {
		start := strings.LastIndexByte(content[:end], '\n') + 1
		if start == 0 || content[start] != ' ' && content[start] != '\t' {
			return start
		}
		end = start - 1
	}
}

// propText returns a property as text, or "". Unlike ical.Prop.Text, it keeps
// what follows a bare comma, which many programs write.
func propText(component *ical.Component, name string) string {
	prop := component.Props.Get(name)
	if prop == nil {
		return ""
	}
	return strings.TrimSpace(unescape(prop.Value))
}

var unescape = strings.NewReplacer(`\\`, `\`, `\,`, ",", `\;`, ";", `\n`, "\n", `\N`, "\n").Replace

// propList yields each value of a property that may be repeated and may hold a
// list.
func propList(component *ical.Component, name string) iter.Seq2[*ical.Prop, string] {
	return func(yield func(*ical.Prop, string) bool) {
		for _, prop := range component.Props.Values(name) {
			for value := range strings.SplitSeq(prop.Value, ",") {
				if value = strings.TrimSpace(value); value != "" && !yield(&prop, value) {
					return
				}
			}
		}
	}
}
