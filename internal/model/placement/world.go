package placement

import (
	"math"
	"math/rand/v2"
)

const (
	// These are the standard deviations of the logarithm of two factors on every
	// rate of return: one for the fleet during a run, and one for a room on a day.
	fleetSpread, roomSpread = 0.35, 0.5
	// eagerness is the rate of return just after a visit, over that of an idle
	// machine taken at random.
	eagerness = 1.5
)

// world draws the owners of some machines from the model, as far as it is asked
// to. Times are in hours from the start of its span.
type world struct {
	owners []owner
	cuts   *cutter
	draw   *rand.Rand
	// run numbers the present one. Its factors are fleet, and rooms for each day.
	run   int
	fleet float64
	rooms map[*Room][]float64
	steps int
}

// owner is at one stretch of free time, in the run of the given number.
type owner struct {
	*outlook
	pieces      []piece
	run, piece  int
	from, until float64
}

func newWorld(pool []rated, cuts *cutter, draw *rand.Rand) *world {
	w := &world{owners: make([]owner, len(pool)), cuts: cuts, draw: draw, rooms: map[*Room][]float64{}}
	for i, r := range pool {
		w.owners[i] = owner{outlook: r.outlook, pieces: cuts.of(r.Room.zone)}
	}
	return w
}

// begin forgets the last run.
func (w *world) begin() {
	w.run, w.fleet = w.run+1, w.factor(fleetSpread)
	clear(w.rooms)
}

// factor draws from the log-normal distribution of mean 1.
func (w *world) factor(spread float64) float64 {
	return math.Exp(spread*w.draw.NormFloat64() - spread*spread/2)
}

func (w *world) roomFactor(room *Room, day int) float64 {
	for len(w.rooms[room]) <= day {
		w.rooms[room] = append(w.rooms[room], w.fleet*w.factor(roomSpread))
	}
	return w.rooms[room][day]
}

// free is a freeTime.
func (w *world) free(machine int, after float64) (from, until float64) {
	o := &w.owners[machine]
	if o.run != w.run {
		o.run, o.piece, o.from, o.until = w.run, 0, 0, 0
		if w.draw.Float64() < o.freeAtStart(&o.pieces[0]) {
			o.until = w.nextReturn(o, false)
		}
	}
	for start := o.pieces[0].lead; ; {
		for o.until <= after {
			o.from = o.until + o.desk.visit*w.draw.ExpFloat64() + settle/3600.0
			o.until = w.nextReturn(o, true)
		}
		if len(o.bars) == 0 {
			return o.from, o.until
		}
		from = max(o.from, after)
		next := o.nextBar(start + from + 1e-9)
		if next.from-start > from {
			return from, min(o.until, next.from-start)
		}
		after = next.to - start
	}
}

// nextReturn draws the end of the absence that begins at o.from. It is infinite
// if it lies past the span.
func (w *world) nextReturn(o *owner, visited bool) float64 {
	left, passed := w.draw.ExpFloat64(), 0.0
	for ; o.piece < len(o.pieces); o.piece++ {
		w.steps++
		p := &o.pieces[o.piece]
		end := p.lead - o.pieces[0].lead + p.length
		length := min(p.length, end-o.from)
		if length <= 0 {
			continue
		}
		rate := o.rate(p, passed)
		if visited {
			rate = eagerness * o.rateAfterVisit(p, passed)
		}
		rate *= w.roomFactor(o.Room, o.piece/24)
		if left < rate*length {
			return end - length + left/rate
		}
		left, passed = left-rate*length, passed+length*float64(o.desk.returns[p.hour])
	}
	return math.Inf(1)
}
