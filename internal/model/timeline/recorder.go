package timeline

import "time"

// repeatLimit bounds how long a recorder waits for a clock that was set back
// to pass the time already recorded. A clock that had been years ahead would
// otherwise stop all recording.
const repeatLimit = time.Hour

// Recorder turns what the sensors say into history, in whole seconds. Inputs
// less than Quiet apart are one presence, which ends with the last of them.
type Recorder struct {
	quiet time.Duration
	// cursor is the end of what has been returned.
	cursor time.Time
	// open is set while a further input would lengthen the last presence.
	open      bool
	lastInput time.Time
}

// NewRecorder returns a recorder whose history begins at start.
func NewRecorder(start time.Time, quiet time.Duration) *Recorder {
	return &Recorder{quiet: quiet, cursor: start.Truncate(time.Second)}
}

// Note takes the time of the latest input, and whether presence was unknown
// since the previous call. It returns the history that is newly certain.
func (r *Recorder) Note(now, lastInput time.Time, blind bool) []Segment {
	var segments []Segment
	emit := func(kind Kind, end time.Time) {
		if end.After(r.cursor) {
			segments = append(segments, Segment{Span{r.cursor, end}, kind})
			r.cursor = end
		}
	}
	unattended := Absence
	if blind {
		unattended = Gap
	}
	if lastInput.After(r.lastInput) {
		at := lastInput.Truncate(time.Second)
		// An input from before the recorder began is not its to record, but
		// one that a sensor reports a little late is.
		if r.cursor.Sub(at) <= r.quiet {
			if !r.open || lastInput.Sub(r.lastInput) >= r.quiet {
				emit(unattended, at)
				at = Later(at, r.cursor)
			}
			emit(Presence, at.Add(time.Second))
			r.open = true
		}
		r.lastInput = lastInput
	}
	r.open = r.open && now.Sub(r.lastInput) < r.quiet
	if !r.open {
		emit(unattended, now.Truncate(time.Second))
	}
	return segments
}

// Skip is for time that was not watched: the agent was stopped, or the clock
// was set forward. It returns the gap up to now.
func (r *Recorder) Skip(now time.Time) Segment {
	gap := Segment{Span{r.cursor, Later(r.cursor, now.Truncate(time.Second))}, Gap}
	r.cursor, r.open = gap.End, false
	return gap
}

// Rewind is for a clock that was set back to now. It returns the time that
// will pass twice, which is a gap, and in which it records nothing.
func (r *Recorder) Rewind(now time.Time) Segment {
	now = now.Truncate(time.Second)
	r.cursor = Later(now, Earlier(r.cursor, now.Add(repeatLimit)))
	r.open, r.lastInput = false, r.cursor
	return Segment{Span{now, r.cursor}, Gap}
}

// Cursor returns the end of the history returned so far.
func (r *Recorder) Cursor() time.Time { return r.cursor }
