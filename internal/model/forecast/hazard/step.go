package hazard

import (
	"math"
	"time"

	"sublet/internal/model/timeline"
)

// Early in an absence the chance of return changes quickly, and is estimated
// each minute. Later, five minutes are as good and a fifth of the work.
const (
	fineSeconds   = 60
	fineFor       = 30 * 60
	coarseSeconds = 300
)

// step is a part of an absence in which the rate of return is taken as constant,
// with all that the absence carries from one step to the next. Times are Unix
// seconds. A copy can be walked into the future without touching the original.
type step struct {
	since, start, end int64
	// sinceDay and day are the local days of since and of start.
	sinceDay, day int
	at            weekSlot
	recent        recentRatios
	// missed is how many returns habit has expected so far in this absence.
	missed float64

	x     features
	usual [habitCount]float64
	rate  float64
}

// next moves on to the step that starts where this one ended.
func (s *step) next(f *Forecaster, local timeline.Local) {
	s.start = s.end
	length := int64(coarseSeconds)
	if s.start-s.since < fineFor {
		length = fineSeconds
	}
	s.end = s.start - s.start%length + length

	if at := weekSlotAt(local); at != s.at || local.Day() != s.day {
		s.at, s.day, s.usual = at, local.Day(), s.x.setWeekSlot(at, &f.habits)
	}
	s.x.setIdle(float64(s.start+s.end-2*s.since) / 120)
	s.recent.putLogs(s.x[recentAt:])
	s.x[missedAt], s.x[todayAt] = math.Log1p(s.missed), 0
	if s.day == s.sinceDay {
		s.x[todayAt] = 1
	}
}

// pass lets minutes of the step go by, with so many returns at their end.
func (s *step) pass(minutes, returns float64) {
	s.missed += s.usual[longReturns] * minutes
	s.recent.pass(minutes, s.usual[allReturns]*minutes, returns)
}

func (s *step) span() timeline.Span {
	return timeline.Span{Start: time.Unix(s.start, 0), End: time.Unix(s.end, 0)}
}
