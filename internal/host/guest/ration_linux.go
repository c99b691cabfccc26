package guest

const (
	// The guest's ration grows by a share of the machine's memory at each look.
	rationSteps = 256
	largestStep = 64 << 20
	// swapNoise covers swap slots that the kernel has set aside and not yet
	// charged to anybody.
	swapNoise = 2 << 20
)

// ration hands out spare memory. MemAvailable is what could be freed without
// swapping, but a kernel that has swap does not keep to that: it swaps idle
// programs while it still caches files. So a guest starts with the memory that
// is free, and gets more only until somebody else's memory goes to swap.
type ration struct {
	// granted is the guest's memory.high, and never passes ceiling.
	granted, ceiling int64
	// othersSwap is the least swap that others have used during this lease.
	othersSwap int64
	// spent is set once they have been pushed out.
	spent bool
}

// gauges is one reading of the machine's memory, in bytes.
type gauges struct {
	total, free int64
	// charged is the guest's memory, and othersSwap the swap that is not its.
	charged, othersSwap int64
	// swapLeft is set while pages can go to a disk.
	swapLeft bool
}

func readGauges(c cgroup) gauges {
	before, info := c.swapped(), meminfo()
	return gauges{
		total: info["MemTotal"], free: info["MemFree"], charged: c.charged(),
		// The larger reading keeps the guest's own swapping from passing for others'.
		othersSwap: info["SwapTotal"] - info["SwapFree"] - max(before, c.swapped()),
		swapLeft:   c.swap().freesMemory(),
	}
}

func (g gauges) step() int64 { return min(g.total/rationSteps, largestStep) }

func newRation(ceiling int64, g gauges) ration {
	r := ration{granted: ceiling, ceiling: ceiling, othersSwap: g.othersSwap}
	if g.swapLeft {
		r.granted = min(ceiling, g.charged+max(g.free-margin(g.total), g.step()))
	}
	return r
}

func (r ration) partial() bool { return r.granted < r.ceiling }

// after returns the ration that follows a look at the machine.
func (r ration) after(g gauges) ration {
	r.othersSwap = min(r.othersSwap, g.othersSwap)
	r.spent = r.spent || g.othersSwap > r.othersSwap+swapNoise
	switch {
	case !g.swapLeft:
		// Nobody can be pushed out to a disk, and neither can the guest.
		r.granted = r.ceiling
	case !r.spent && g.charged > r.granted-g.step():
		r.granted = min(r.granted+g.step(), r.ceiling)
	}
	return r
}

// applyLimit begins a lease's ration. Only spare memory is given in parts.
func (j *job) applyLimit(m Memory) error {
	j.ration = ration{granted: j.limit, ceiling: j.limit}
	if !j.cgroup.hasMemory() {
		return nil
	}
	if m.bytes == spareMemory || m.bytes == autoMemory {
		j.ration = newRation(j.limit, readGauges(j.cgroup))
	}
	return j.cgroup.limit(j.ration.granted)
}

// feed only ever raises memory.high, because a write that lowers it waits for
// the swapping, and would hold up a freeze.
func (j *job) feed() {
	if before := j.ration; before.partial() {
		if j.ration = before.after(readGauges(j.cgroup)); j.ration.granted != before.granted {
			_ = j.cgroup.limit(j.ration.granted)
		}
	}
}
