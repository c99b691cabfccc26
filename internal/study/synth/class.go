package synth

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"

	"sublet/internal/model/workload"
)

// Class is the jobs of one range of sizes that are all interactive or all batch.
type Class struct {
	Interactive bool
	// MaxProcs is a power of two, and the class has the sizes above half of it
	// and up to it. It is 0 for jobs of unknown size.
	MaxProcs int
}

// ClassOf returns the class of one of a log's jobs.
func ClassOf(l *workload.Log, j *workload.Job) Class {
	class := Class{Interactive: j.Queue >= 0 && slices.Contains(l.Interactive, j.Queue)}
	if size := j.Size(); size > 0 {
		class.MaxProcs = 1 << min(bits.Len(uint(size-1)), bits.UintSize-2)
	}
	return class
}

// Name words the class, such as "batch 5-8" or "interactive 1".
func (c Class) Name() string {
	kind := "batch"
	if c.Interactive {
		kind = "interactive"
	}
	switch c.MaxProcs {
	case 0:
		return kind + " unsized"
	case 1, 2:
		return fmt.Sprintf("%s %d", kind, c.MaxProcs)
	}
	return fmt.Sprintf("%s %d-%d", kind, c.MaxProcs/2+1, c.MaxProcs)
}

// Compare orders batch classes before interactive ones, and then by size.
func (c Class) Compare(other Class) int {
	switch {
	case c.Interactive == other.Interactive:
		return cmp.Compare(c.MaxProcs, other.MaxProcs)
	case c.Interactive:
		return 1
	}
	return -1
}
