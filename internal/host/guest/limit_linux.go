package guest

import (
	"sublet/internal/host/guest/oomd"
	"sublet/internal/host/proc"
)

func readMemory() machineMemory {
	info := proc.System.Meminfo()
	return machineMemory{total: info["MemTotal"], free: info["MemFree"], available: info["MemAvailable"]}
}

func nearSwapLimit() bool { return oomd.NearSwapLimit(proc.System.Meminfo()) }

func (d *descendants) shortage() shortage {
	switch {
	case nearSwapLimit():
		return lastingShortage
	case d.pressure.MustPause():
		return passingShortage
	}
	return noShortage
}

func (d *descendants) limit(memory share) error {
	if nearSwapLimit() {
		return &OverMemoryError{}
	}
	pids := d.list()
	var size footprint
	if d.cgroup.hasMemory() {
		size = d.cgroup.footprint()
	} else if memory.bytes != allMemory {
		size = exactFootprint(pids)
	}
	d.limitBytes = memory.limit(size.held(d.cgroup.swap()), readMemory())
	if limit, measure := d.meter(); measure != nil {
		if used := measure(); used > limit {
			return &OverMemoryError{used, limit}
		}
	}
	return d.applyLimit(memory)
}

func (d *descendants) meter() (limit int64, measure func() int64) {
	if !d.mayBeOver() {
		return d.limitBytes, nil
	}
	c, pids := d.cgroup, d.tree.living()
	return d.limitBytes, func() int64 { return needed(c, pids) }
}

// mayBeOver is the cheap test that comes before needed.
func (d *descendants) mayBeOver() bool {
	if d.limitBytes == noLimit {
		return false
	}
	if d.cgroup.hasMemory() {
		return d.cgroup.charged()+d.cgroup.swapped() > d.limitBytes
	}
	return roughFootprint(d.tree.members).needed() > d.limitBytes
}

// footprint is the memory of some processes, in bytes.
type footprint struct{ resident, private, swapped int64 }

// needed is what the processes would hold, cached files aside, if they ran.
func (f footprint) needed() int64 { return f.private + f.swapped }

// held is the memory that the processes take now, cached files aside.
func (f footprint) held(s swap) int64 { return f.private + s.inMemory(f.swapped) }

// roughFootprint costs nothing, but counts a shared page once for each process.
func roughFootprint(members []*proc.Handle) footprint {
	var sum footprint
	for _, p := range members {
		sum.resident += p.Resident
		sum.private += p.Private
		sum.swapped += p.Swapped
	}
	return sum
}

// exactFootprint counts each page once. It walks page tables, and may wait for
// a process that is changing its mappings.
func exactFootprint(pids []int) footprint {
	var sum footprint
	for _, pid := range pids {
		rollup := proc.Counters(proc.Of(pid).Path("smaps_rollup"))
		if _, ok := rollup["Pss_Anon"]; !ok {
			// The process forbids the look, or the kernel is older than 5.3.
			s, _ := proc.Of(pid).Status()
			rollup = map[string]int64{"Pss": s.Resident, "Pss_Anon": s.Private, "SwapPss": s.Swapped}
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
