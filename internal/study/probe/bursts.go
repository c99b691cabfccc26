package probe

import (
	"net/netip"
	"time"

	"sublet/internal/host/hardware"
	"sublet/internal/study/netprobe"
)

// burstTask makes a worker one process of the load generator.
type burstTask struct {
	Size                      int
	Pause, FirstPause, Length time.Duration
	To                        netip.AddrPort
}

func (t burstTask) compute(m *master) error {
	// The clock is read after this many loops, which take about 0.1 ms.
	const stepLoops = 100
	work := hardware.NewArithmetic()
	return t.repeat(m, func(most int) (int, error) {
		loops := min(most, stepLoops)
		work.Run(loops)
		return loops, nil
	})
}

func (t burstTask) sendTraffic(m *master) error {
	send, err := netprobe.NewSender(t.To)
	if err != nil {
		return err
	}
	return t.repeat(m, func(int) (int, error) { return 1, send() })
}

// repeat alternates bursts and pauses until the task's time is up. step does a
// short part of a burst, of at least 1 and at most the given size, and returns
// how much that was.
func (t burstTask) repeat(m *master, step func(most int) (int, error)) error {
	if err := m.send(status{}); err != nil {
		return err
	}
	var done int64
	end := time.Now().Add(min(t.Length, MaxLoadLength))
	time.Sleep(min(t.FirstPause, time.Until(end)))
	for left := t.Size; ; {
		did, err := step(left)
		if err != nil {
			return err
		}
		done, left = done+int64(did), left-did
		beforeLongPause := left == 0 && t.Pause >= progressEvery
		if beforeLongPause || m.due() {
			if err := m.send(status{Done: done}); err != nil {
				return err
			}
		}
		if left == 0 {
			left = t.Size
			time.Sleep(min(t.Pause, time.Until(end)))
		}
		if !time.Now().Before(end) {
			return m.send(status{Done: done, Result: &ProcessReport{}})
		}
	}
}
