package probe

import (
	"context"
	"time"

	"sublet/internal/host/hardware"
)

// CPUSample is how busy and how fast this machine is at one moment. It has nil for
// what the system does not report.
type CPUSample struct {
	Time      time.Time `json:"time"`
	Speed     *float64  `json:"speed"`
	WallToCPU *float64  `json:"wall_to_cpu"`
	Load      *float64  `json:"load"`
	Load5     *float64  `json:"load_5m"`
	Load15    *float64  `json:"load_15m"`
	CPU       *float64  `json:"cpu_pressure"`
	Memory    *float64  `json:"memory_pressure"`
	IO        *float64  `json:"io_pressure"`
	Stalled   *float64  `json:"cpu_stalled_s"`
}

// CPUReport has the last sample's figures at its top.
type CPUReport struct {
	Machine string `json:"machine"`
	Cores   int    `json:"cores"`
	CPUSample
	Samples []CPUSample `json:"samples"`
}

// SampleCPU reads the kernel's figures, and runs the benchmark if asked to.
func SampleCPU(ctx context.Context, benchmark bool) CPUSample {
	sample, reading := CPUSample{Time: time.Now().Round(time.Millisecond)}, hardware.Read()
	if load := reading.Load; load != nil {
		sample.Load, sample.Load5, sample.Load15 = &load.One, &load.Five, &load.Fifteen
	}
	if p := reading.Pressure; p != nil {
		sample.CPU, sample.Memory, sample.IO, sample.Stalled = &p.CPU, &p.Memory, &p.IO, new(p.CPUStalled.Seconds())
	}
	if !benchmark {
		return sample
	}
	if speed, err := hardware.Benchmark(ctx); err == nil {
		sample.Speed = &speed.Ratio
		if ratio := speed.WallToCPU(); ratio > 0 {
			sample.WallToCPU = &ratio
		}
	}
	return sample
}
