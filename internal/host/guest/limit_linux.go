package guest

const noLimit = -1

// limit returns the bytes that a guest may have, which now holds so many.
func (m Memory) limit(held int64, meminfo map[string]int64) int64 {
	switch m.bytes {
	case allMemory:
		return noLimit
	case autoMemory, spareMemory:
		return max(held+meminfo["MemAvailable"]-margin(meminfo["MemTotal"]), 0)
	}
	return m.bytes
}

// SpareBytes returns what spare would give a new guest now.
func SpareBytes() int64 { return SpareMemory().limit(0, meminfo()) }

// margin is for the owner's programs' code, and for what the guest takes
// between two looks at it.
func margin(total int64) int64 { return total / 16 }

func meminfo() map[string]int64 { return readCounters("/proc/meminfo") }

// footprint is the memory of some processes, in bytes.
type footprint struct{ resident, private, swapped int64 }

// needed is what the processes would hold, cached files aside, if they ran.
func (f footprint) needed() int64 { return f.private + f.swapped }

// held is the memory that the processes take now, cached files aside.
func (f footprint) held(s swap) int64 { return f.private + s.inMemory(f.swapped) }

// roughFootprint costs nothing, but counts a shared page once for each process.
func roughFootprint(members []*process) footprint {
	var sum footprint
	for _, p := range members {
		sum.resident += p.resident
		sum.private += p.private
		sum.swapped += p.swapped
	}
	return sum
}

// exactFootprint counts each page once. It walks page tables, and may wait for
// a process that is changing its mappings.
func exactFootprint(pids []int) footprint {
	var sum footprint
	for _, pid := range pids {
		rollup := readCounters(procPath(pid, "smaps_rollup"))
		if _, ok := rollup["Pss_Anon"]; !ok {
			// The process forbids the look, or the kernel is older than 5.3.
			s, _ := statusOf(pid)
			rollup = map[string]int64{"Pss": s.resident, "Pss_Anon": s.private, "SwapPss": s.swapped}
		}
		sum.resident += rollup["Pss"]
		sum.private += rollup["Pss_Anon"] + rollup["Pss_Shmem"]
		sum.swapped += rollup["SwapPss"]
	}
	return sum
}

// needed returns the bytes that count against a guest's limit. Those are none
// where the kernel holds the guest to it by swapping to disk. With no swap,
// memory.high would slow the guest to a crawl and tell nobody, and what goes to
// zram is charged to no cgroup.
func needed(c cgroup, pids []int) int64 {
	if !c.hasMemory() {
		return exactFootprint(pids).needed()
	}
	if s := c.swap(); !s.freesMemory() {
		return c.footprint().held(s)
	}
	return 0
}
