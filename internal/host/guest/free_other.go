//go:build !linux

package guest

// KernelLimitsMemory is always false on this system.
func KernelLimitsMemory() bool { return false }

// WithinFree finds no room on this system.
func (*Guest) WithinFree(m Memory) (Memory, bool) { return m, false }
