//go:build !linux && !darwin

package hardware

import "time"

// ProcessTime is zero, since Windows counts CPU time in ticks that are too long
// for a benchmark.
func ProcessTime() time.Duration { return 0 }

func threadTime() time.Duration { return 0 }
