//go:build !linux

package hardware

import (
	"errors"
	"time"
)

var errNoCores = errors.New("only Linux shows each core's load, and keeps a process to one core")

func OnCores(cores []int, do func() error) error {
	if len(cores) > 0 {
		return errNoCores
	}
	return do()
}

func AllowedCores() ([]int, error)                     { return nil, errNoCores }
func RunQueues(time.Duration) (map[int]float64, error) { return nil, errNoCores }
