package guest

const (
	noLimit = -1
	// leastFree is the limit below which a guest would do little but swap.
	leastFree = 32 << 20
)

// share is one job's part of the memory that the guest may take.
type share struct {
	// bytes is the job's own size, or one of the named values of a Memory.
	bytes int64
	// sharers is the number of jobs that spare memory is divided among. Zero means one.
	sharers int64
}

// among divides m equally among a number of jobs.
func (m Memory) among(jobs int) share {
	n := int64(max(jobs, 1))
	if m.bytes > 0 {
		return share{bytes: max(m.bytes/n, 1)}
	}
	return share{m.bytes, n}
}

func (s share) spare() bool { return s.bytes == spareMemory || s.bytes == autoMemory }

// of returns the job's part of some bytes that all jobs may draw on.
func (s share) of(bytes int64) int64 { return bytes / max(s.sharers, 1) }

// limit returns the bytes that a job may have, which now holds so many.
func (s share) limit(held int64, machine machineMemory) int64 {
	switch {
	case s.bytes == allMemory:
		return noLimit
	case s.spare():
		return max(held+s.of(machine.available-margin(machine.total)), 0)
	}
	return s.bytes
}

// margin is for the owner's programs' code, and for what the guest takes
// between two polls.
func margin(total int64) int64 { return total / 16 }

// SpareBytes returns what spare would give a new guest now.
func SpareBytes() int64 { return SpareMemory().among(1).limit(0, readMemory()) }

// WithinFree lowers a limit to what the jobs have now and what is free, so that they
// can push out nothing more, not even a cached file. It reports false if that is
// too little to run in.
func (g *Guest) WithinFree(m Memory) (Memory, bool) {
	// The kernel starts to reclaim a little before free memory runs out.
	machine := readMemory()
	limit := max(machine.free-machine.total/64, 0)
	for _, j := range g.Jobs() {
		limit += j.current().Group.charged()
	}
	if m.bytes > 0 && m.bytes < limit {
		return m, true
	}
	return Memory{limit}, limit >= leastFree
}
