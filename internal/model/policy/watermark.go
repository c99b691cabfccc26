package policy

import (
	"fmt"
	"time"

	"sublet/internal/model/forecast"
	"sublet/internal/model/timeline"
)

// watermarkHorizon is the longest that a verdict stands. With the lead it stays
// under a day, so nothing observed meanwhile can change the slots it rests on.
const watermarkHorizon = 6 * time.Hour

// watermark lends once the probability set falls below the low mark for the
// next granule, and reclaims a lead before it rises above the high mark.
type watermark struct {
	*forecast.ProbabilitySet
	granularity time.Duration
	low, high   float64
	zone        *time.Location
}

func newWatermark(s Settings) Policy {
	return &watermark{forecast.NewProbabilitySet(s.Granularity, s.Zone), s.Granularity, s.Low, s.High, s.Zone}
}

func (w *watermark) belowLow(s forecast.Share) bool    { return s.Percent() < w.low }
func (w *watermark) notBelowLow(s forecast.Share) bool { return !w.belowLow(s) }
func (w *watermark) aboveHigh(s forecast.Share) bool   { return s.Percent() > w.high }

func (w *watermark) Decide(q Query) Verdict {
	horizon := q.Now.Add(watermarkHorizon)
	if at, blocked := w.obstacle(q); blocked {
		free, _ := w.First(timeline.Span{Start: at, End: horizon}, w.belowLow)
		return Verdict{Until: free}
	}
	back, _ := w.First(timeline.Span{Start: q.Now, End: horizon.Add(q.Lead)}, w.aboveHigh)
	return Verdict{Lend: true, Until: back.Add(-q.Lead)}
}

// obstacle returns the instant whose share forbids lending now, if any does.
func (w *watermark) obstacle(q Query) (time.Time, bool) {
	if !q.Lent {
		if at, found := w.First(timeline.Span{Start: q.Now, End: q.Now.Add(w.granularity)}, w.notBelowLow); found {
			return at, true
		}
	}
	return w.First(timeline.Span{Start: q.Now, End: q.Now.Add(q.Lead + time.Nanosecond)}, w.aboveHigh)
}

func (w *watermark) Explain(q Query) Explanation {
	back, expected := w.First(timeline.Span{Start: q.Now, End: q.Now.Add(timeline.Week)}, w.aboveHigh)
	if !expected {
		back = time.Time{}
	}
	if at, blocked := w.obstacle(q); blocked {
		share, days := w.At(at), "days"
		if share.Weekly {
			days = at.In(w.zone).Weekday().String() + "s"
		}
		return Explanation{Return: back, Because: fmt.Sprintf("you were here at %s on %d of the last %d %s",
			timeline.SayTime(at, q.Now, w.zone), share.Busy, share.Seen, days)}
	}
	if !expected {
		return Explanation{Because: "your history shows no usual time of return yet"}
	}
	return Explanation{Return: back, Because: "you are usually back around " + timeline.SayTime(back, q.Now, w.zone)}
}
