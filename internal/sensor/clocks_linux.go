package sensor

import (
	"time"

	"golang.org/x/sys/unix"
)

// timeAsleep is the total since boot.
func timeAsleep() time.Duration {
	var up, awake unix.Timespec
	if unix.ClockGettime(unix.CLOCK_BOOTTIME, &up) != nil || unix.ClockGettime(unix.CLOCK_MONOTONIC, &awake) != nil {
		return 0
	}
	return time.Duration(up.Nano() - awake.Nano())
}
