package probe

import (
	"net/netip"
	"time"

	"sublet/internal/host/hardware"
	"sublet/internal/study/netprobe"
)

// burstOrder makes a worker one process of the load generator.
type burstOrder struct {
	Size                      int
	Pause, FirstPause, Length time.Duration
	To                        netip.AddrPort
}

func (o burstOrder) compute(m master) error {
	work := hardware.NewArithmetic()
	return o.repeat(m, func(most int) (int, error) {
		loops := min(most, hardware.SliceLoops)
		work.Run(loops)
		return loops, nil
	})
}

func (o burstOrder) send(m master) error {
	socket, err := netprobe.OpenSocket([]netip.AddrPort{o.To})
	if err != nil {
		return err
	}
	wire := netprobe.Packet{Kind: netprobe.KindTraffic}.Encode(TrafficBytes)
	return o.repeat(m, func(int) (int, error) { return 1, socket.Send(wire) })
}

// repeat alternates bursts and pauses until the order's time is up. step does a
// short part of a burst, of at least 1 and at most the given size, and returns
// how much that was.
func (o burstOrder) repeat(m master, step func(most int) (int, error)) error {
	if err := m.tell(news{}); err != nil {
		return err
	}
	var done int64
	lastNews := time.Now()
	end := lastNews.Add(min(o.Length, MaxLoadLength))
	time.Sleep(min(o.FirstPause, time.Until(end)))
	for left := o.Size; ; {
		did, err := step(left)
		if err != nil {
			return err
		}
		if done, left = done+int64(did), left-did; time.Since(lastNews) >= newsEvery || left == 0 && o.Pause >= newsEvery {
			lastNews = time.Now()
			if err := m.tell(news{Done: done}); err != nil {
				return err
			}
		}
		if left == 0 {
			left = o.Size
			time.Sleep(min(o.Pause, time.Until(end)))
		}
		if !time.Now().Before(end) {
			return m.tell(news{Done: done, Result: &ProcessResult{}})
		}
	}
}
