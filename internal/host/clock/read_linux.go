package clock

import (
	"time"

	"golang.org/x/sys/unix"
)

// Read reads all of the clocks at nearly one instant.
func Read() Reading {
	const maxSpread = 500 * time.Millisecond
	read := func(clock int32) time.Duration {
		var t unix.Timespec
		// Both clocks have existed since Linux 2.6.39, so this cannot fail.
		_ = unix.ClockGettime(clock, &t)
		return time.Duration(t.Nano())
	}
	for {
		now := Reading{Awake: read(unix.CLOCK_MONOTONIC), Up: read(unix.CLOCK_BOOTTIME), Wall: time.Now().Round(0)}
		// A stop or a sleep between the readings would look like a clock step.
		if read(unix.CLOCK_BOOTTIME)-now.Up < maxSpread && read(unix.CLOCK_MONOTONIC)-now.Awake < maxSpread {
			return now
		}
	}
}
