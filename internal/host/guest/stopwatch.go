package guest

import "time"

// stopwatch adds up a job's running time. It stands still while the machine sleeps.
type stopwatch struct {
	total time.Duration
	// since is zero while it is stopped.
	since time.Time
}

func (w stopwatch) read() time.Duration {
	if w.since.IsZero() {
		return w.total
	}
	return w.total + time.Since(w.since)
}

// set starts or stops the watch, unless it is so already.
func (w *stopwatch) set(running bool) {
	if !running {
		*w = stopwatch{total: w.read()}
	} else if w.since.IsZero() {
		w.since = time.Now()
	}
}
