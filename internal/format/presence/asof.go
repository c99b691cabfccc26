package presence

import (
	"fmt"
	"time"

	"sublet/internal/format/report"
	"sublet/internal/model/timeline"
)

// ZoneDuring returns the zone of a trace's own offsets, less the changes that only
// rows after the span would have shown. The name is the file's, for an error.
func ZoneDuring(name string, span timeline.Span, zone *time.Location) (*time.Location, error) {
	file := SpanFile{Name: name}
	for stretch := range timeline.Stretches(span, zone) {
		file.offsets = append(file.offsets, offsetAt(stretch.Time(stretch.From).In(zone)))
	}
	return file.Zone()
}

// CheckNotAhead refuses to import a history that has not happened yet.
func CheckNotAhead(machine timeline.Machine, now time.Time, zone *time.Location) error {
	if end := timeline.Extent(machine.Presences).End; end.Sub(now) > timeline.MostAhead {
		return fmt.Errorf("a presence of %s ends on %s, in the future, so nothing was imported; check its date, and this machine's clock",
			report.Plain(machine.Name), end.In(zone).Format(time.DateOnly))
	}
	return nil
}
