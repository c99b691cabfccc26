package hazard

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
)

// The machine's habits.
const (
	allReturns = iota
	// longReturns end an absence of longAbsence or more, and breakReturns the rest.
	longReturns
	breakReturns
	// presence is the share of the time that the owner is there.
	presence
	habitCount
)

// longAbsence, in seconds, divides a break from the end of a working day.
const longAbsence = 4 * 60 * 60

// returnsAfter returns the habit that a return after so many seconds belongs to.
func returnsAfter(seconds int64) int {
	if seconds >= longAbsence {
		return longReturns
	}
	return breakReturns
}

func newHabits() [habitCount]habit {
	return [...]habit{
		allReturns:   {smoothing: smoothing{halfLife: 90, width: 20, shrink: 1, prior: 1.0 / 500}},
		longReturns:  {smoothing: smoothing{halfLife: 35, width: 25, shrink: 0.5, prior: 1.0 / 1500}},
		breakReturns: {smoothing: smoothing{halfLife: 45, width: 40, shrink: 2, prior: 1.0 / 100}},
		presence:     {smoothing: smoothing{halfLife: 16, width: 20, shrink: 60, prior: 0.15}},
	}
}

// idleKnots are the knots, in minutes, of a linear spline in the log of idle time.
var idleKnots = [...]float64{1, 3, 6, 12, 24, 45, 90, 180, 360, 720, 1440, 2880, 10080, 40320}

// Where each group of features lies. A machine that is alone has those before
// soloCount. featureNames says what they are.
const (
	clockAt   = len(idleKnots)
	habitsAt  = clockAt + 5
	soonAt    = habitsAt + habitCount*len(levels{})
	earlyAt   = soonAt + 1
	recentAt  = earlyAt + (earlyAt - clockAt)
	missedAt  = recentAt + 3
	todayAt   = missedAt + 1
	soloCount = todayAt + 1
	roomAt    = soloCount
	fleetAt   = roomAt + groupCount
	allCount  = fleetAt + groupCount

	groupCount = len(levels{}) + 5
)

type features [allCount]float64

// featureNames returns the keys of a weights file, in the order of the features.
func featureNames() []string {
	var names []string
	for _, knot := range idleKnots {
		names = append(names, fmt.Sprintf("idle_%.0fm", knot))
	}
	add := func(prefix string, suffixes ...string) {
		for _, suffix := range suffixes {
			names = append(names, prefix+"_"+suffix)
		}
	}
	byLevel := []string{"overall", "time", "day_type", "weekday"}
	add("clock", "cos", "sin", "cos2", "sin2", "weekend")
	for _, habit := range []string{"returns", "long_returns", "break_returns", "presence"} {
		add(habit, byLevel...)
	}
	add("presence", "in_an_hour")
	add("early", names[clockAt:earlyAt]...)
	add("recent", "3h", "1d", "7d")
	names = append(names, "missed_returns", "seen_today")
	for _, group := range []string{"room", "fleet"} {
		add(group, byLevel...)
		add(group, "busier_than_usual", "fullness", "recent_10m", "recent_1h", "recent_1d")
	}
	return names
}

var logKnots = func() (logs [len(idleKnots)]float64) {
	for i, knot := range idleKnots {
		logs[i] = math.Log(knot)
	}
	return logs
}()

// setIdle sets the spline, and the features that depend on both idle time and
// the time of day: habits say something else about the end of a coffee break
// than about the next morning. Those count fully for half an hour of idleness,
// and fade to nothing by eight hours.
func (x *features) setIdle(minutes float64) {
	const logFull, logNone = 3.4, 6.2
	z := min(max(math.Log(minutes), logKnots[0]), logKnots[len(logKnots)-1])
	i := 1
	for z > logKnots[i] {
		i++
	}
	clear(x[:clockAt])
	x[i] = (z - logKnots[i-1]) / (logKnots[i] - logKnots[i-1])
	x[i-1] = 1 - x[i]
	floats.ScaleTo(x[earlyAt:recentAt], min(max((logNone-z)/(logNone-logFull), 0), 1), x[clockAt:earlyAt])
}

// clockWaves carry what most people have in common, for a machine with no
// habits yet.
var clockWaves = func() (waves [slots][4]float64) {
	for slot := range waves {
		angle := 2 * math.Pi * (float64(slot) + 0.5) / slots
		waves[slot] = [4]float64{math.Cos(angle), math.Sin(angle), math.Cos(2 * angle), math.Sin(2 * angle)}
	}
	return waves
}()

// setWeekSlot sets the features that depend only on the slot of the week, and
// returns each habit's rate there.
func (x *features) setWeekSlot(at weekSlot, habits *[habitCount]habit) (usual [habitCount]float64) {
	copy(x[clockAt:], clockWaves[at.slot][:])
	x[habitsAt-1] = float64(at.weekend())
	for i := range habits {
		var ratios levels
		ratios, usual[i] = habits[i].at(at)
		ratios.putLogs(x[habitsAt+i*len(ratios):])
	}
	_, soon := habits[presence].at(at.later(3600 / slotSeconds))
	x[soonAt] = math.Log(soon / usual[presence])
	return usual
}

// rate returns the returns a minute that the weights give, which is at most 1.
func rate(weights []float64, x *features) float64 {
	return math.Exp(min(0, floats.Dot(weights, x[:len(weights)])))
}
