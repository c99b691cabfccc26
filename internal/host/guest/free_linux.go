package guest

// leastFree is the limit below which a guest would do little but swap.
const leastFree = 32 << 20

// KernelLimitsMemory reports whether a guest would get the memory controller,
// which alone can limit its file cache too. It asks systemd.
func KernelLimitsMemory() bool { return findAbilities().memory }

// WithinFree lowers a limit to what the guest has now and what is free, so that it
// can push out nothing more, not even a cached file. It reports false if that is
// too little to run in.
func (g *Guest) WithinFree(m Memory) (Memory, bool) {
	// The kernel starts to reclaim a little before free memory runs out.
	info := meminfo()
	limit := max(info["MemFree"]-info["MemTotal"]/64, 0)
	if c := g.current().Cgroup; c.hasMemory() {
		limit += c.charged()
	}
	if m.bytes > 0 && m.bytes < limit {
		return m, true
	}
	return Memory{limit}, limit >= leastFree
}
