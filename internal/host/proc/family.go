package proc

import "slices"

// Lineage returns a process and its ancestors, nearest first.
func (all Table) Lineage(pid int) []int {
	var line []int
	for p, ok := all.Find(pid); ok && !slices.Contains(line, p.PID); p, ok = all.Find(p.Parent) {
		line = append(line, p.PID)
	}
	return line
}

// Spawned returns the children of a process that run a program of their own. It leaves
// out the forks that still have the parent's name and command line.
func (all Table) Spawned(parent Process) Table {
	return all.Children(parent.PID).where(func(child Process) bool {
		return child.Name != parent.Name || !slices.Equal(child.Args(), parent.Args())
	})
}
