package preload

import (
	"math"
	"time"

	"sublet/internal/model/timeline"
)

// The forecast counts in seconds, as floats, because its arithmetic is a
// simulation's inner loop.
const (
	minute = 60.0
	hour   = 60 * minute
	day    = 24 * hour
)

// The timescales of a decayed count.
const (
	oneMinute = iota
	fiveMinutes
	halfHour
	threeHours
	oneDay
	fiveDays
	month
	timescaleCount
)

// timescales are the times in which a count fades to 1/e.
var timescales = [timescaleCount]float64{minute, 5 * minute, 30 * minute, 3 * hour, day, 5 * day, 30 * day}

// decayedCount is one count, as each of the timescales has it.
type decayedCount [timescaleCount]float64

// decayFactors returns what is left of 1 after so many seconds.
func decayFactors(seconds float64) (factors decayedCount) {
	for i, timescale := range timescales {
		factors[i] = math.Exp(-min(seconds/timescale, 100))
	}
	return factors
}

func (c *decayedCount) decay(factors *decayedCount) {
	for i := range c {
		// A count is cut off before it becomes subnormal, which is slow.
		c[i] *= factors[i]
		if c[i] < 1e-20 {
			c[i] = 0
		}
	}
}

func (c *decayedCount) add(n float64) {
	for i := range c {
		c[i] += n
	}
}

// hourly is counts by hour, around a day or a week.
type hourly []float64

// at reads the counts between the two nearest hours.
func (c hourly) at(hour float64) float64 {
	whole := int(hour)
	part := hour - float64(whole)
	return (1-part)*c[whole%len(c)] + part*c[(whole+1)%len(c)]
}

// add spreads n over the nearest hour and its neighbours.
func (c hourly) add(hour, n float64) {
	nearest := int(hour+0.5) + len(c)
	c[(nearest-1)%len(c)] += n / 4
	c[nearest%len(c)] += n / 2
	c[(nearest+1)%len(c)] += n / 4
}

// activity is the history of all images together, and the forecast's clock.
type activity struct {
	// now, first and last are Unix seconds: the present, and the first and latest requests.
	now, first, last float64
	// hour is the local hour of the week, with its fraction.
	hour      float64
	visits    decayedCount
	allVisits float64
	byHour    [24]float64
	byWeek    [7 * 24]float64
	// hourShare is the share of visits that come at this hour of the day.
	hourShare float64
	// busy and usual are logarithms of ratios to the mean rate: that of the last
	// half hour, and that of this hour in past weeks.
	busy, usual float64
	// step and factors are the latest answer of decayFactors, which most images share.
	step    float64
	factors decayedCount
}

func (a *activity) decayFactors(seconds float64) *decayedCount {
	if seconds != a.step || a.factors[month] == 0 {
		a.step, a.factors = seconds, decayFactors(seconds)
	}
	return &a.factors
}

func (a *activity) moveTo(at time.Time) {
	now := float64(at.UnixMilli()) / 1000
	if a.allVisits == 0 {
		a.now, a.first, a.last = now, now, now
	}
	a.visits.decay(a.decayFactors(now - a.now))
	a.now = now
	a.hour = float64(timeline.LocalAt(at, at.Location())%timeline.WeekSeconds) / hour
	a.hourShare = (hourly(a.byHour[:]).at(a.hour) + 1) / (a.allVisits + 24)
	// Until it has visits of its own, each weekday is taken to be like the others.
	const priorVisits = 50
	weekShare := (hourly(a.byWeek[:]).at(a.hour) + priorVisits*a.hourShare) / (a.allVisits + 7*priorVisits)
	a.usual = ln(weekShare * float64(len(a.byWeek)))
	meanRate := (a.visits[fiveDays] + 1) / min(timescales[fiveDays], now-a.first+hour)
	a.busy = ln(0.1 + a.visits[halfHour]/timescales[halfHour]/meanRate)
}

func (a *activity) record(visit float64) {
	a.last = a.now
	a.visits.add(visit)
	a.allVisits += visit
	hourly(a.byHour[:]).add(a.hour, visit)
	hourly(a.byWeek[:]).add(a.hour, visit)
}

// ln is the natural logarithm of a positive number to within 0.006. It reads the
// exponent off the float, and is several times faster than math.Log.
func ln(x float64) float64 {
	bits := math.Float64bits(x)
	part := float64(int64(bits&(1<<52-1))) / (1 << 52)
	return math.Ln2 * (float64(int64(bits>>52)-1023) + part + 0.3466*part*(1-part))
}
