package sensor

import (
	"time"

	"golang.org/x/sys/unix"
)

// timeAsleep is the total since boot, or a little less. A thread that is held up
// between the two clocks gets too little, so the best of a few tries counts.
func timeAsleep() (asleep time.Duration) {
	for range 3 {
		var up, awake unix.Timespec
		if unix.ClockGettime(unix.CLOCK_BOOTTIME, &up) == nil && unix.ClockGettime(unix.CLOCK_MONOTONIC, &awake) == nil {
			asleep = max(asleep, time.Duration(up.Nano()-awake.Nano()))
		}
	}
	return asleep
}
