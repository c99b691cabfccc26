package proc

// StartedBy reports whether a process, or the leader of its group, is below the
// ancestor. The group covers the orphans of a child that leads one.
func StartedBy(pid, ancestor int) bool {
	own, _ := Of(pid).Status()
	leader, _ := Of(own.Group).Status()
	return leader.Parent == ancestor || Descends(own.Parent, func(pid int) bool { return pid == ancestor })
}
