package placement

import (
	"slices"
	"time"

	"sublet/internal/model/cpuload"
	"sublet/internal/model/timeline"
)

// mostSlowdown bounds what a wild speed or load can do to a job's length, either way.
const mostSlowdown = 20

// timed returns the machines that have the cores for the job, each with the time
// that it would take.
func (f Fleet) timed(q Question) []*candidate {
	machines := slices.DeleteFunc(f.candidates(), func(c *candidate) bool { return c.Cores > 0 && c.Cores < q.Cores })
	median := f.medianSpeed()
	for _, c := range machines {
		slowdown := 1 + cpuload.Machine{Load: c.load(), Cores: max(1, c.Cores), Own: max(1, q.Cores) * c.slots(q)}.Excess()
		if c.Cores <= 0 {
			// Without a count of cores, nothing says that the load is in the way.
			slowdown = 1
		}
		if c.Speed > 0 {
			slowdown *= median / c.Speed
		}
		slowdown = min(max(slowdown, 1.0/mostSlowdown), mostSlowdown)
		c.takes = max(time.Second, time.Duration(float64(q.Length)*slowdown).Round(time.Second))
	}
	return machines
}

// ForecastLoads replaces the Load of each machine that has samples by the one forecast
// for the question's time. Habits of load are kept by the zone of the fleet's Now.
func (f Fleet) ForecastLoads(samples map[string]cpuload.Series, q Question) {
	start := timeline.Later(f.Now, q.Start)
	forecaster := cpuload.Forecaster{Length: max(time.Duration(q.Length), q.By.Sub(start)), Zone: f.Now.Location()}
	for i, m := range f.Machines {
		if own, sampled := samples[m.Name]; sampled {
			if forecast, known := forecaster.At(own.Until(f.Now), start); known {
				f.Machines[i].Load = forecast.Load[cpuload.Blend]
			}
		}
	}
}

func (m Machine) load() float64 {
	if m.Load > 0 {
		return m.Load
	}
	return 0
}

// slots returns how many of a question's jobs the machine runs at once.
func (m Machine) slots(q Question) int {
	if q.Jobs == 0 || q.Cores == 0 {
		return 1
	}
	free := min(float64(m.Cores), MostCores) - min(m.load(), MostCores)
	return min(max(1, int(free+0.5)/q.Cores), q.Jobs)
}

// medianSpeed is that of the machines whose speed is known.
func (f Fleet) medianSpeed() float64 {
	var speeds []float64
	for _, m := range f.Machines {
		if m.Speed > 0 {
			speeds = append(speeds, m.Speed)
		}
	}
	if len(speeds) == 0 {
		return 1
	}
	slices.Sort(speeds)
	return speeds[len(speeds)/2]
}
