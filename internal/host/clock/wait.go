package clock

import (
	"context"
	"time"
)

// Sleep waits for a time. If ctx ends first, it returns the context's error.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// Poll asks done at once and then after each pause, and reports whether it said
// yes by the deadline.
func Poll(deadline time.Time, pause time.Duration, done func() bool) bool {
	for ; !done(); time.Sleep(pause) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}
