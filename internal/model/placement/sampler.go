package placement

import (
	"math"
	"math/rand/v2"
)

const (
	// These are the standard deviations of the logarithm of two factors on every
	// rate of return: one for the fleet during a run, and one for a room on a day.
	fleetSpread, roomSpread = 0.35, 0.5
	// repeatFactor is the rate of return just after a presence, over that of an idle
	// machine taken at random.
	repeatFactor = 1.5
)

// sampler draws the owners of some machines from the model, as far as it is asked
// to. Times are in hours from the start of its span.
type sampler struct {
	owners []owner
	draw   *rand.Rand
	// run numbers the present one. Its factors are fleet, and rooms for each day.
	run   int
	fleet float64
	rooms map[*Room][]float64
	steps int
}

// owner is one machine, with the stretch of free time that it has reached in the run
// of the given number.
type owner struct {
	*candidate
	pieces      []piece
	run, piece  int
	from, until float64
}

func newSampler(pool []rated, cuts *cutter, draw *rand.Rand) *sampler {
	s := &sampler{owners: make([]owner, len(pool)), draw: draw, rooms: map[*Room][]float64{}}
	for i, r := range pool {
		s.owners[i] = owner{candidate: r.candidate, pieces: cuts.of(r.Room.zone)}
	}
	return s
}

// begin forgets the last run.
func (s *sampler) begin() {
	s.run, s.fleet = s.run+1, s.factor(fleetSpread)
	clear(s.rooms)
}

// factor draws from the log-normal distribution of mean 1.
func (s *sampler) factor(spread float64) float64 {
	return math.Exp(spread*s.draw.NormFloat64() - spread*spread/2)
}

func (s *sampler) roomFactor(room *Room, day int) float64 {
	for len(s.rooms[room]) <= day {
		s.rooms[room] = append(s.rooms[room], s.fleet*s.factor(roomSpread))
	}
	return s.rooms[room][day]
}

// free implements freeTime.
func (s *sampler) free(machine int, after float64) (from, until float64) {
	o := &s.owners[machine]
	if o.run != s.run {
		o.run, o.piece, o.from, o.until = s.run, 0, 0, 0
		if s.draw.Float64() < o.freeAtStart(&o.pieces[0]) {
			o.until = s.nextReturn(o, false)
		}
	}
	for start := o.pieces[0].lead; ; {
		for o.until <= after {
			o.from = o.until + o.model.meanPresence*s.draw.ExpFloat64() + shortBreak/3600.0
			o.until = s.nextReturn(o, true)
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
func (s *sampler) nextReturn(o *owner, afterPresence bool) float64 {
	left, passed := s.draw.ExpFloat64(), 0.0
	for ; o.piece < len(o.pieces); o.piece++ {
		s.steps++
		p := &o.pieces[o.piece]
		end := p.lead - o.pieces[0].lead + p.length
		length := min(p.length, end-o.from)
		if length <= 0 {
			continue
		}
		rate := o.rate(p, passed)
		if afterPresence {
			rate = repeatFactor * o.rateAfterPresence(p, passed)
		}
		rate *= s.roomFactor(o.Room, o.piece/24)
		if left < rate*length {
			return end - length + left/rate
		}
		left, passed = left-rate*length, passed+length*float64(o.model.returns[p.hour])
	}
	return math.Inf(1)
}
