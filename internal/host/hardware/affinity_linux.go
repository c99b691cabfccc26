package hardware

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// OnCores calls do on a thread that may use only the given cores, or any core if
// none is given. A process that do starts inherits the limit.
func OnCores(cores []int, do func() error) error {
	if len(cores) == 0 {
		return do()
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var before, wanted unix.CPUSet
	for _, core := range cores {
		wanted.Set(core)
	}
	if err := unix.SchedGetaffinity(0, &before); err != nil {
		return err
	}
	if err := unix.SchedSetaffinity(0, &wanted); err != nil {
		return err
	}
	defer func() { _ = unix.SchedSetaffinity(0, &before) }()
	return do()
}

// AllowedCores numbers the cores that a process may use. A pid of 0 is the caller.
func AllowedCores(pid int) ([]int, error) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(pid, &allowed); err != nil {
		return nil, err
	}
	var cores []int
	for core := 0; len(cores) < allowed.Count(); core++ {
		if allowed.IsSet(core) {
			cores = append(cores, core)
		}
	}
	return cores, nil
}
