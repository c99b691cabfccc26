//go:build !linux && !darwin

package hardware

import "time"

// threadTime is zero, since Windows counts CPU time in ticks that are too long
// for the benchmark.
func threadTime() time.Duration { return 0 }
