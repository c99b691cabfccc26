package preload

import (
	"testing"

	"pgregory.net/rapid"
)

func TestARankingStaysInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var r ranking
		images, want := []*image{{id: 0}, {id: 1}, {id: 2}, {id: 3}}, make([]int, 4)
		for _, step := range rapid.SliceOf(rapid.IntRange(0, 7)).Draw(t, "steps") {
			if id := step % 4; step < 4 || want[id] == 0 {
				r.raise(images[id])
				want[id]++
			} else {
				r.lower(images[id])
				want[id]--
			}
			for i, next := range r.order {
				if r.count(next) != want[next.id] || i > 0 && want[r.order[i-1].id] < want[next.id] {
					t.Fatalf("the counts are %v, and the ranking %+v", want, r)
				}
			}
		}
	})
}
