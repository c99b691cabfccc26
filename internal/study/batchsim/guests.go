package batchsim

import (
	"math"
	"slices"

	"sublet/internal/model/lease"
)

// guests is the part of a simulation that runs on desktops. Between events, no
// job that may move is waiting while a lent desktop has room for it.
type guests struct {
	*simulation
	pool     *Pool
	totals   *Borrowed
	cursor   cursor
	desktops []desktop
	// movable finds the waiting jobs that may move, by their memory.
	movable *index
	placed  map[int32]*guest
	// lastLeft is when a guest last left a desktop.
	lastLeft int64
}

type desktop struct {
	lent, disturbed bool
	// cores and memory are what is free.
	cores  int
	memory int64
	guests []*guest
	// changed is when a lease last began or ended. Up to counted, the guests'
	// work has been added up, and lastBusy is when it last ended.
	changed, counted, lastBusy int64
}

type guest struct {
	job        int32
	host       *desktop
	memory     int64
	need, done int64
	// order is that of the guest's one event that still stands.
	order int64
}

// noEvent is the order of a guest that only its desktop's next lease can move.
const noEvent = 0

func newGuests(s *simulation, pool *Pool) *guests {
	g := &guests{
		simulation: s, pool: pool, totals: &s.result.Borrowed,
		cursor:   newCursor(pool.Schedule, s.Log.Start, s.tasks[0].submit, s.tasks[len(s.tasks)-1].submit),
		desktops: make([]desktop, pool.Schedule.Desktops),
		movable:  newIndex(s.sizes(pool.Cores), s.waiting), placed: map[int32]*guest{},
	}
	for i := range g.desktops {
		g.desktops[i] = desktop{cores: pool.Cores, memory: pool.MemoryBytes, lastBusy: math.MinInt64}
	}
	for _, i := range pool.Schedule.lent {
		g.desktops[i].lent, g.desktops[i].changed = true, math.MinInt64
	}
	for _, t := range s.tasks {
		if job := &s.Log.Jobs[t.row]; pool.fits(job) {
			g.totals.Fitting++
			if memoryOf(job) == 0 {
				g.totals.NoMemory++
			}
		}
	}
	if len(pool.Schedule.changes) > 0 {
		s.events.Push(event{at: g.cursor.due(), what: leaseChange})
	}
	return g
}

// offer moves a new job that the cluster could not start, or keeps it for a
// desktop that has room later. It chooses the fullest desktop, which wakes and
// disturbs the fewest, and then the one that has been lent longest.
func (g *guests) offer(pos position) {
	job := g.queue[pos]
	size, logged := g.tasks[job].size, g.logged(job)
	if !g.pool.fits(logged) || g.pool.Longest > 0 && duration(g.states[job].first) > g.pool.Longest {
		return
	}
	memory := memoryOf(logged)
	var best *desktop
	for i := range g.desktops {
		d := &g.desktops[i]
		if d.lent && size <= d.cores && memory <= d.memory &&
			(best == nil || d.cores < best.cores || d.cores == best.cores && d.changed < best.changed) {
			best = d
		}
	}
	if best == nil {
		g.movable.add(pos, size, memory)
		return
	}
	g.place(pos, best)
}

// fill gives a lent desktop the oldest jobs for which it has room.
func (g *guests) fill(d *desktop) {
	head := g.head
	for pos := g.movable.oldest(d.cores, d.memory); pos != noPosition; pos = g.movable.oldest(d.cores, d.memory) {
		g.place(pos, d)
	}
	if g.head != head {
		g.pass()
	}
}

func (g *guests) place(pos position, d *desktop) {
	g.count(d)
	job := g.dequeue(pos)
	placed := &guest{
		job: job, host: d, memory: memoryOf(g.logged(job)),
		need: int64(math.Ceil(float64(g.tasks[job].run) / g.pool.Speed)),
	}
	d.cores -= g.tasks[job].size
	d.memory -= placed.memory
	d.guests, g.placed[job] = append(d.guests, placed), placed
	g.totals.Moved++
	g.predictor.started(job, g.now)
	g.setEvent(placed, guestEnd, placed.need)
}

// setEvent replaces the guest's next event.
func (g *guests) setEvent(placed *guest, what eventType, after int64) {
	g.starts++
	placed.order = g.starts
	g.events.Push(event{g.now + after, placed.order, placed.job, what})
}

// count adds up what the desktop's guests have done. It must precede any change
// to the desktop.
func (g *guests) count(d *desktop) {
	if len(d.guests) > 0 && !d.lent {
		g.totals.LongestFreeze = max(g.totals.LongestFreeze, float64(g.now-d.changed))
	}
	if ran := g.now - d.counted; d.lent && len(d.guests) > 0 && ran > 0 {
		for _, placed := range d.guests {
			placed.done += ran
		}
		g.totals.BusyTime += float64(ran)
		g.totals.CoreTime += float64(ran) * float64(g.pool.Cores-d.cores)
		d.lastBusy = g.now
	}
	d.counted = g.now
}

// remove takes the event's guest off its desktop. It returns nil if the event
// has been replaced.
func (g *guests) remove(e event) *guest {
	placed := g.placed[e.job]
	if placed == nil || placed.order != e.order {
		return nil
	}
	d := placed.host
	g.count(d)
	d.cores += g.tasks[e.job].size
	d.memory += placed.memory
	d.guests = slices.DeleteFunc(d.guests, func(other *guest) bool { return other == placed })
	delete(g.placed, e.job)
	g.lastLeft = g.now
	return placed
}

func (g *guests) end(e event) {
	if placed := g.remove(e); placed != nil {
		g.totals.Finished++
		g.result.Outcomes[e.job].OnDesktop = true
		g.finish(e.job, placed.need)
		g.fill(placed.host)
	}
}

// restart sends a guest to the back of the queue. It is not offered a desktop
// again, so no job loses its work twice.
func (g *guests) restart(e event) {
	if placed := g.remove(e); placed != nil {
		g.totals.Restarted++
		g.totals.LostTime += float64(placed.done) * float64(g.tasks[e.job].size)
		g.enqueue(e.job)
	}
}

// change begins or ends the next lease.
func (g *guests) change() {
	c := g.cursor.take()
	d := &g.desktops[c.desktop]
	g.count(d)
	d.lent, d.changed = c.lend, g.now
	if c.lend {
		for _, placed := range d.guests {
			g.setEvent(placed, guestEnd, placed.need-placed.done)
		}
		g.fill(d)
	} else {
		g.reclaim(d, c.exposed)
	}
	if g.idle() && len(g.events) > 0 {
		g.cursor.skip(g.events[0].at - g.now)
	}
	g.events.Push(event{at: max(g.now, g.cursor.due()), what: leaseChange})
}

// idle reports whether leases make no difference before the next other event.
func (g *guests) idle() bool {
	return len(g.placed) == 0 && g.lastLeft <= g.now-seconds(lease.DisturbWindow) && g.movable.oldest(g.pool.Cores, never) == noPosition
}

func (g *guests) reclaim(d *desktop, exposed int64) {
	if d.lastBusy > g.now-exposed {
		g.totals.Disturbed++
		if !d.disturbed {
			d.disturbed = true
			g.totals.Owners++
		}
	}
	for _, placed := range d.guests {
		if g.pool.Restart {
			g.setEvent(placed, restart, 0)
			continue
		}
		g.totals.Freezes++
		placed.order = noEvent
		if g.pool.RestartAfter > 0 {
			g.setEvent(placed, restart, seconds(g.pool.RestartAfter))
		}
	}
}
