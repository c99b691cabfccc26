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
	tally    *Borrowed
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
		simulation: s, pool: pool, tally: &s.result.Borrowed,
		cursor:   newCursor(pool.Rota, s.Log.Start, s.tasks[0].submit, s.tasks[len(s.tasks)-1].submit),
		desktops: make([]desktop, pool.Rota.Desktops),
		movable:  newIndex(s.sizes(pool.Cores), s.waiting), placed: map[int32]*guest{},
	}
	for i := range g.desktops {
		g.desktops[i] = desktop{cores: pool.Cores, memory: pool.MemoryBytes, lastBusy: math.MinInt64}
	}
	for _, i := range pool.Rota.lent {
		g.desktops[i].lent, g.desktops[i].changed = true, math.MinInt64
	}
	for _, t := range s.tasks {
		if job := &s.Log.Jobs[t.row]; pool.fits(job) {
			g.tally.Fitting++
			if memoryOf(job) == 0 {
				g.tally.NoMemory++
			}
		}
	}
	if len(pool.Rota.changes) > 0 {
		s.agenda.push(event{at: g.cursor.due(), kind: leaseChange})
	}
	return g
}

// offer moves a new job that the cluster could not start, or keeps it for a
// desktop that has room later. It chooses the fullest desktop, which wakes and
// disturbs the fewest, and then the one that has been lent longest.
func (g *guests) offer(t ticket) {
	job := g.queue[t]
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
		g.movable.add(t, size, memory)
		return
	}
	g.place(t, best)
}

// fill gives a lent desktop the oldest jobs for which it has room.
func (g *guests) fill(d *desktop) {
	head := g.head
	for t := g.movable.oldest(d.cores, d.memory); t != noTicket; t = g.movable.oldest(d.cores, d.memory) {
		g.place(t, d)
	}
	if g.head != head {
		g.pass()
	}
}

func (g *guests) place(t ticket, d *desktop) {
	g.count(d)
	job := g.leave(t)
	placed := &guest{
		job: job, host: d, memory: memoryOf(g.logged(job)),
		need: int64(math.Ceil(float64(g.tasks[job].run) / g.pool.Speed)),
	}
	d.cores -= g.tasks[job].size
	d.memory -= placed.memory
	d.guests, g.placed[job] = append(d.guests, placed), placed
	g.tally.Moved++
	g.predictor.started(job, g.now)
	g.schedule(placed, guestEnd, placed.need)
}

// schedule replaces the guest's next event.
func (g *guests) schedule(placed *guest, what kind, after int64) {
	g.starts++
	placed.order = g.starts
	g.agenda.push(event{g.now + after, placed.order, placed.job, what})
}

// count adds up what the desktop's guests have done. It must precede any change
// to the desktop.
func (g *guests) count(d *desktop) {
	if len(d.guests) > 0 && !d.lent {
		g.tally.LongestFreeze = max(g.tally.LongestFreeze, float64(g.now-d.changed))
	}
	if ran := g.now - d.counted; d.lent && len(d.guests) > 0 && ran > 0 {
		for _, placed := range d.guests {
			placed.done += ran
		}
		g.tally.BusyTime += float64(ran)
		g.tally.CoreTime += float64(ran) * float64(g.pool.Cores-d.cores)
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
		g.tally.Finished++
		g.result.Outcomes[e.job].OnDesktop = true
		g.finish(e.job, placed.need)
		g.fill(placed.host)
	}
}

// giveUp sends a guest to the back of the queue. It is not offered a desktop
// again, so no job loses its work twice.
func (g *guests) giveUp(e event) {
	if placed := g.remove(e); placed != nil {
		g.tally.Restarted++
		g.tally.LostTime += float64(placed.done) * float64(g.tasks[e.job].size)
		g.join(e.job)
	}
}

// change begins or ends the next lease.
func (g *guests) change() {
	c := g.cursor.take()
	d := &g.desktops[c.desktop]
	g.count(d)
	if d.lent, d.changed = c.lend, g.now; c.lend {
		for _, placed := range d.guests {
			g.schedule(placed, guestEnd, placed.need-placed.done)
		}
		g.fill(d)
	} else {
		g.reclaim(d, c.exposed)
	}
	if g.idle() && len(g.agenda) > 0 {
		g.cursor.skip(g.agenda[0].at - g.now)
	}
	g.agenda.push(event{at: max(g.now, g.cursor.due()), kind: leaseChange})
}

// idle reports whether leases make no difference before the next other event.
func (g *guests) idle() bool {
	return len(g.placed) == 0 && g.lastLeft <= g.now-seconds(lease.DisturbWindow) && g.movable.oldest(g.pool.Cores, never) == noTicket
}

func (g *guests) reclaim(d *desktop, exposed int64) {
	if d.lastBusy > g.now-exposed {
		g.tally.Disturbed++
		if !d.disturbed {
			d.disturbed = true
			g.tally.Owners++
		}
	}
	for _, placed := range d.guests {
		if g.pool.Restart {
			g.schedule(placed, giveUp, 0)
			continue
		}
		g.tally.Freezes++
		if placed.order = noEvent; g.pool.Patience > 0 {
			g.schedule(placed, giveUp, seconds(g.pool.Patience))
		}
	}
}
