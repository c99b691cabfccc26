package week

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"sublet/internal/model/regress"
	"sublet/internal/model/timeline"
)

const (
	// Each hour has two examples for each machine, up to mostExamples. They overlap
	// in what they tell, so each counts for less than one.
	mostExamples  = 24
	exampleWeight = 1.0 / 3
	// longestStay is about the hours of the longest example of staying free.
	longestStay = 72
	// These are the days after which an outcome counts half.
	weightsHalfLife    = 365.0
	calibratorHalfLife = 45.0
	// These are the precisions of the priors, which hold each regression to its starting weights.
	hourlyPrecision     = 200
	calibratorPrecision = 30
	stayPrecision       = 10
)

// blend is the default model: a logistic regression over a machine's habits,
// its room's, and the absence under way. It adapts its weights to the trace.
// Each hour it makes a few sample forecasts, and it learns from each when its
// hour has passed.
type blend struct {
	trace    timeline.Trace
	zone     *time.Location
	machines []machineHabit
	rooms    []*room
	// calibrator corrects what hourly says by how such forecasts have fared of late.
	hourly, calibrator *regress.Logistic
	stay               stay
	// watched are the machines whose last hour was known.
	watched []int
	// passed counts the hours observed. The examples of each coming hour wait at
	// its number's remainder.
	passed  int
	pending [weekHours][]example
	draw    *rand.Rand
}

// machineHabit is what blend knows of one machine.
type machineHabit struct {
	habit
	room *room
	// missed counts the busy hours that were expected since the last one.
	missed float64
}

type room struct {
	habit
	// hour counts the machines in the hour that is being observed.
	hour regress.Tally
}

// example is a training example whose hour has not yet passed, with the log-odds that
// hourly gave it when it was drawn.
type example struct {
	machine  int
	features features
	odds     float64
}

// spline is the features of the calibrator: the log-odds, and the basis of a linear
// spline in them with seven knots, from -4 to 2.
type spline [8]float64

func splineOf(odds float64) *spline {
	x := spline{odds}
	knot, part := math.Modf(min(max(odds+4, 0), 6-1e-9))
	x[1+int(knot)], x[2+int(knot)] = 1-part, part
	return &x
}

func newBlend(trace timeline.Trace, zone *time.Location, start Weights) *blend {
	b := &blend{
		trace: trace, zone: zone, machines: make([]machineHabit, len(trace)), draw: rand.New(rand.NewPCG(1, 1)),
		hourly:     regress.NewLogistic(regress.NewPrior(start.hourly[:], hourlyPrecision)),
		calibrator: regress.NewLogistic(regress.NewPrior((&spline{1})[:], calibratorPrecision)),
		stay:       stay{Logistic: regress.NewLogistic(regress.NewPrior(start.stay[:], stayPrecision))},
	}
	byName := map[string]*room{}
	for i, machine := range trace {
		name := timeline.Room(machine.Name)
		if byName[name] == nil {
			byName[name] = &room{}
			b.rooms = append(b.rooms, byName[name])
		}
		b.machines[i].room = byName[name]
	}
	return b
}

func (b *blend) Observe(hour timeline.Span, kinds []timeline.Kind) {
	b.count(HourAt(hour.Start, b.zone), kinds)
	b.learnOutcomes(kinds)
	b.stay.learnOutcomes(kinds)
	b.passed++
	if b.passed%dayHours == 0 {
		b.hourly.Refit(math.Exp2(-1 / weightsHalfLife))
		b.stay.Refit(math.Exp2(-1 / weightsHalfLife))
		b.calibrator.Refit(math.Exp2(-1 / calibratorHalfLife))
	}
	if len(b.watched) > 0 {
		b.drawHours(hour.End)
		b.drawStay(hour.End)
	}
}

// count adds an hour to the habits.
func (b *blend) count(h Hour, kinds []timeline.Kind) {
	b.watched = b.watched[:0]
	for i, kind := range kinds {
		if kind == timeline.Gap {
			continue
		}
		d, busy := &b.machines[i], outcome(kind)
		d.missed = (1 - busy) * (d.missed + d.add(h, busy, 1))
		d.room.hour.Add(1, busy, 1)
		b.watched = append(b.watched, i)
	}
	for _, r := range b.rooms {
		if r.hour.Base > 0 {
			r.add(h, r.hour.Count, r.hour.Base)
			r.hour = regress.Tally{}
		}
	}
}

// learnOutcomes learns from the examples of the hour that has just passed.
func (b *blend) learnOutcomes(kinds []timeline.Kind) {
	due := &b.pending[b.passed%weekHours]
	for i := range *due {
		if t := &(*due)[i]; kinds[t.machine] != timeline.Gap {
			b.hourly.Learn(t.features[:], outcome(kinds[t.machine]), exampleWeight)
			b.calibrator.Learn(splineOf(t.odds)[:], outcome(kinds[t.machine]), exampleWeight)
		}
	}
	*due = (*due)[:0]
}

// drawMachineAndLead returns a machine, and a lead in hours. Short leads are drawn more
// often, since the weights that concern them can be learned from no others.
func (b *blend) drawMachineAndLead() (machine, lead int) {
	return b.watched[b.draw.IntN(len(b.watched))], int(weekHours * math.Pow(b.draw.Float64(), 1.6))
}

func (b *blend) drawHours(now time.Time) {
	for range min(mostExamples, 2*len(b.watched)) {
		machine, lead := b.drawMachineAndLead()
		o, due := b.machineState(machine, now), &b.pending[(b.passed+lead)%weekHours]
		*due = append(*due, example{machine: machine, features: o.features(slotAt(now.Add(time.Duration(lead)*time.Hour), b.zone))})
		t := &(*due)[len(*due)-1]
		t.odds = b.hourly.LogOdds(t.features[:])
	}
}

func (b *blend) drawStay(now time.Time) {
	machine, lead := b.drawMachineAndLead()
	slots := make([]Slot, 2+int(math.Pow(longestStay, b.draw.Float64())))
	for i := range slots {
		slots[i] = slotAt(now.Add(time.Duration(lead+i)*time.Hour), b.zone)
	}
	b.stay.pending = append(b.stay.pending, stayExample{machine: machine, next: -lead, busy: b.Busy(machine, now, slots, AllDay)})
}

func (b *blend) Busy(machine int, at time.Time, hours []Slot, _ Mode) []float64 {
	o, chances := b.machineState(machine, at), make([]float64, len(hours))
	for i, s := range hours {
		x := o.features(s)
		chances[i] = b.calibrator.Chance(splineOf(b.hourly.LogOdds(x[:]))[:])
	}
	return chances
}

func (b *blend) Free(busy []float64, hours float64) float64 { return b.stay.free(busy, hours) }

// stay turns hourly chances into the chance of staying free through them all.
// Their product would be too low: one presence fills several hours, and an owner
// who has not come by noon may not come that day. So each hour after the first
// has its chance given that those before it were free, which a regression learns.
type stay struct {
	*regress.Logistic
	pending []stayExample
}

const stayFeatures = 8

// stayExample is a run of hourly chances, of which next is the coming one. Until
// the run begins, next is negative.
type stayExample struct {
	machine, next int
	busy          []float64
	run           freeRun
}

// freeRun sums up the hours that have been free so far.
type freeRun struct {
	// missed is the busy hours that were expected, and recent those of them
	// that were expected in the last few hours.
	missed, recent, last float64
}

func (r *freeRun) pass(busy float64) { *r = freeRun{r.missed + busy, 0.7*r.recent + busy, busy} }

// features describes an hour that follows the run, and has the given chance
// when nothing is known of the run.
func (r *freeRun) features(busy float64) [stayFeatures]float64 {
	// Were a presence never to end, the chance would be what it has risen by.
	rise := max(0, busy-r.last) / (1 - r.last + 1e-9)
	odds := logit(busy)
	return [...]float64{
		odds, 1, max(0, odds+2), logit(rise+0.1*busy) - odds,
		r.last, math.Log1p(r.recent), math.Log1p(r.missed), math.Log1p(r.missed / 10),
	}
}

// free returns the chance of no use in the given number of hours, of which
// busy has the chances. The last hour may be a part of one, but not the first.
func (s *stay) free(busy []float64, hours float64) float64 {
	var run freeRun
	// whole is the most that the chance can be: that of the busiest whole hour.
	chance, whole := 1-busy[0], 1-busy[0]
	for i, p := range busy[1:] {
		run.pass(busy[i])
		x, part := run.features(p), min(1, hours-float64(i+1))
		chance *= math.Pow(1-s.Chance(x[:]), part)
		whole = min(whole, 1-p*part)
	}
	return min(chance, whole)
}

// learnOutcomes learns from the hour that has just passed. An example ends with its first
// hour that is not known to be free.
func (s *stay) learnOutcomes(kinds []timeline.Kind) {
	for i := range s.pending {
		t := &s.pending[i]
		kind := kinds[t.machine]
		if t.next > 0 && kind != timeline.Gap {
			x := t.run.features(t.busy[t.next])
			s.Learn(x[:], outcome(kind), 1)
		}
		if t.next >= 0 {
			t.run.pass(t.busy[t.next])
			if kind != timeline.Absence {
				t.busy = nil
			}
		}
		t.next++
	}
	s.pending = slices.DeleteFunc(s.pending, func(t stayExample) bool { return t.next >= len(t.busy) })
}
