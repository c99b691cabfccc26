package pqueue

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"sublet/test/testenv"
)

type number int

func (n number) Before(other number) bool { return n < other }

func TestTheLeastItemLeavesFirst(t *testing.T) {
	testenv.Seed()
	rapid.Check(t, func(t *rapid.T) {
		var (
			queue  Queue[number]
			sorted []number
		)
		for _, n := range rapid.SliceOf(rapid.IntRange(-10, 20)).Draw(t, "steps") {
			if n >= 0 || len(sorted) == 0 {
				queue.Push(number(n))
				sorted = append(sorted, number(n))
				slices.Sort(sorted)
				continue
			}
			if got := queue.Pop(); got != sorted[0] {
				t.Fatalf("%d left before %d", got, sorted[0])
			}
			sorted = sorted[1:]
		}
	})
}
