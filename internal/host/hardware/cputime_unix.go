//go:build linux || darwin

package hardware

import (
	"time"

	"golang.org/x/sys/unix"
)

// ProcessTime returns the CPU time of all this process's threads, or zero if unknown.
func ProcessTime() time.Duration { return readClock(unix.CLOCK_PROCESS_CPUTIME_ID) }

func threadTime() time.Duration { return readClock(unix.CLOCK_THREAD_CPUTIME_ID) }

func readClock(id int32) time.Duration {
	var spent unix.Timespec
	_ = unix.ClockGettime(id, &spent)
	return time.Duration(spent.Nano())
}
