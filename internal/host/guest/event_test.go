package guest

import (
	"testing"
	"testing/synctest"
)

func TestNoEventIsLostOrWaitedForWhileNobodyReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newEventQueue()
		defer q.stop()
		for range 2 {
			for i := range 100 {
				q.push(Event{Status: i})
			}
			for i := range 100 {
				if q.empty() {
					t.Fatalf("empty before event %d", i)
				}
				if e := <-q.channel; e.Status != i {
					t.Fatalf("event %d came in place %d", e.Status, i)
				}
			}
			synctest.Wait()
			if !q.empty() {
				t.Fatal("not empty at the end")
			}
		}
	})
}
