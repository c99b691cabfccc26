package placement

import (
	"math"
	"time"

	"sublet/internal/model/pqueue"
	"sublet/internal/model/regress"
)

// queue runs a batch. A waiting job goes to the best machine that is free, and an
// interrupted one waits again. Times are in hours from the batch's start.
type queue struct {
	jobs              int
	deadline, horizon float64
	// checkpoint is the share of a job's work that is saved at a time, or 0.
	checkpoint float64
	// slots holds the machine of each place where a job can run, the best first,
	// and takes the length of a job on each machine.
	slots []int
	takes []float64
	// used is the number of the best machines within which all runs have kept.
	used, steps int
}

// outcome is one run. Its end is infinite if it lies past the horizon, and NaN if
// the run was given up after mostRunSteps. Its counts are those at the deadline.
type outcome struct {
	end                 float64
	done, interruptions int
}

// freeTime returns the first stretch that a machine is free, of those that end
// after the given time. The times asked about never fall.
type freeTime func(machine int, after float64) (from, until float64)

func newQueue(q Question, pool []rated, horizon float64) *queue {
	const mostSlots = 4 * MostJobs
	b := &queue{
		jobs: q.Jobs, deadline: q.By.Sub(q.Start).Hours(), horizon: horizon,
		checkpoint: time.Duration(q.Checkpoint).Hours() / time.Duration(q.Length).Hours(),
	}
	for machine, r := range pool {
		b.takes = append(b.takes, r.takes.Hours())
		for range min(r.slots(q), mostSlots-len(b.slots)) {
			b.slots = append(b.slots, machine)
		}
	}
	return b
}

func (b *queue) run(free freeTime) (o outcome) {
	var (
		now   float64
		fresh = b.jobs
		// broken holds the work that interrupted jobs have left, by when they were.
		broken pqueue.Queue[entry[float64]]
		slots  = slotPool{count: len(b.slots)}
	)
	for limit := b.steps + mostRunSteps; fresh > 0 || len(broken) > 0; b.steps++ {
		if b.steps == limit {
			return outcome{end: math.NaN()}
		}
		if fresh == 0 {
			now = max(now, broken[0].key)
		}
		var slot int
		if slot, now = slots.take(now); now >= b.horizon {
			o.end = math.Inf(1)
			return o
		}
		machine := b.slots[slot]
		from, until := free(machine, now)
		if from > now {
			slots.giveBack(slot, from)
			continue
		}
		work := 1.0
		if len(broken) > 0 && broken[0].key <= now {
			work = broken.Pop().value
		} else {
			fresh--
		}
		b.used = max(b.used, machine+1)
		end := now + work*b.takes[machine]
		slots.giveBack(slot, min(end, until))
		if end <= until {
			o.end, o.done = max(o.end, end), o.done+int(regress.Indicator(end <= b.deadline))
			continue
		}
		o.interruptions += int(regress.Indicator(until < b.deadline))
		broken.Push(entry[float64]{until, work - b.saved((until-now)/b.takes[machine])})
	}
	return o
}

// saved returns the part of some work that its checkpoints keep.
func (b *queue) saved(work float64) float64 {
	if b.checkpoint == 0 {
		return 0
	}
	return work - math.Mod(work, b.checkpoint)
}

// slotPool hands out slots by number, the lowest first.
type slotPool struct {
	// Slots from next up to count have never been taken.
	next, count int
	// ready is keyed by number, and busy by the time of release.
	ready, busy pqueue.Queue[entry[int]]
}

// take returns a slot, and the first time from now at which there is one.
func (p *slotPool) take(now float64) (slot int, at float64) {
	if len(p.ready) == 0 && p.next == p.count {
		now = max(now, p.busy[0].key)
	}
	for len(p.busy) > 0 && p.busy[0].key <= now {
		slot := p.busy.Pop().value
		p.ready.Push(entry[int]{float64(slot), slot})
	}
	if len(p.ready) > 0 {
		return p.ready.Pop().value, now
	}
	p.next++
	return p.next - 1, now
}

func (p *slotPool) giveBack(slot int, at float64) { p.busy.Push(entry[int]{at, slot}) }

// entry is a value in a queue, which the least key leaves first.
type entry[T any] struct {
	key   float64
	value T
}

func (e entry[T]) Before(other entry[T]) bool { return e.key < other.key }
