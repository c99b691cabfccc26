package placement

import (
	"slices"
	"time"

	"sublet/internal/model/loadline"
)

// mostSlowdown bounds what a wild speed or load can do to a job's length, either way.
const mostSlowdown = 20

// timed returns the machines that have the cores for the job, each with the time
// that it would take.
func (f Fleet) timed(q Question) []*outlook {
	machines := slices.DeleteFunc(f.outlooks(), func(o *outlook) bool { return o.Cores > 0 && o.Cores < q.Cores })
	median := f.medianSpeed()
	for _, o := range machines {
		slowdown := 1 + loadline.Machine{Load: o.load(), Cores: max(1, o.Cores), Own: max(1, q.Cores) * o.slots(q)}.Excess()
		if o.Cores <= 0 {
			// Without a count of cores, nothing says that the load is in the way.
			slowdown = 1
		}
		if o.Speed > 0 {
			slowdown *= median / o.Speed
		}
		slowdown = min(max(slowdown, 1.0/mostSlowdown), mostSlowdown)
		o.takes = max(time.Second, time.Duration(float64(q.Length)*slowdown).Round(time.Second))
	}
	return machines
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
