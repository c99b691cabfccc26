//go:build !linux

package hardware

import (
	"errors"
)

var errNoCores = errors.New("only Linux shows each core's load, and keeps a process to one core")

// OnCores calls do, but fails if any cores are named.
func OnCores(cores []int, do func() error) error {
	if len(cores) > 0 {
		return errNoCores
	}
	return do()
}

// AllowedCores needs Linux.
func AllowedCores(int) ([]int, error) { return nil, errNoCores }
