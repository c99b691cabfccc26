package batchsim

import (
	"math"
	"sort"
)

// position is the place of a job in the queue. Positions count up from 0 and are
// never used again, so the lower has waited longer.
type position int32

const (
	noPosition position = math.MaxInt32
	// never is a time, or a key, that is beyond every real one.
	never = math.MaxInt64
)

// index finds waiting jobs by size and by one other quantity, the key, in time
// that grows as the logarithm of the queue's length. It is a Fenwick tree over
// the sizes that occur, in which each node holds the jobs of a range of sizes.
//
// Nothing tells it of a job that leaves the queue. Such a job is dropped when
// a search comes upon it.
type index struct {
	sizes []int
	trees []segmentTree
	// waiting reports whether a position is still in the queue.
	waiting func(position) bool
}

// newIndex returns an index for the sizes, which are distinct and in order.
func newIndex(sizes []int, waiting func(position) bool) *index {
	return &index{sizes, make([]segmentTree, len(sizes)+1), waiting}
}

// rank returns how many of the sizes are at most size.
func (x *index) rank(size int) int {
	return sort.Search(len(x.sizes), func(i int) bool { return x.sizes[i] > size })
}

// add takes a position that is higher than all before it.
func (x *index) add(pos position, size int, key int64) {
	for i := x.rank(size); i < len(x.trees); i += i & -i {
		x.trees[i].add(pos, key, x.waiting)
	}
}

// oldest returns the first job with at most that size and key, or noPosition.
func (x *index) oldest(size int, key int64) position {
	best := noPosition
	for i := x.rank(size); i > 0; i &= i - 1 {
		seg := &x.trees[i]
		for seg.holds(key) {
			at := seg.first(key)
			if x.waiting(seg.positions[at]) {
				best = min(best, seg.positions[at])
				break
			}
			seg.set(at, never)
		}
	}
	return best
}

// least returns, of the jobs with at most that size, the first of those with
// the least key. With no such job it returns noPosition and never.
func (x *index) least(size int) (best position, key int64) {
	best, key = noPosition, never
	for i := x.rank(size); i > 0; i &= i - 1 {
		seg := &x.trees[i]
		for seg.holds(key) {
			at := seg.first(seg.tree[1])
			if pos := seg.positions[at]; x.waiting(pos) {
				if seg.tree[1] < key || pos < best {
					best, key = pos, seg.tree[1]
				}
				break
			}
			seg.set(at, never)
		}
	}
	return best, key
}

// segmentTree is positions in order, under a tree in which each node has the least key
// below it. The root is at 1, and the second half of the tree is its leaves.
type segmentTree struct {
	positions []position
	tree      []int64
}

// holds reports whether some position's key is at most key.
func (seg *segmentTree) holds(key int64) bool {
	return len(seg.tree) > 0 && seg.tree[1] <= key && seg.tree[1] != never
}

// first returns the index of the first such position, given that there is one.
func (seg *segmentTree) first(key int64) int {
	key = min(key, never-1)
	leaves, node := len(seg.tree)/2, 1
	for node < leaves {
		node *= 2
		if seg.tree[node] > key {
			node++
		}
	}
	return node - leaves
}

func (seg *segmentTree) set(at int, key int64) {
	for node := len(seg.tree)/2 + at; node > 0 && seg.tree[node] != key; node /= 2 {
		seg.tree[node] = key
		key = min(key, seg.tree[node^1])
	}
}

func (seg *segmentTree) add(pos position, key int64, waiting func(position) bool) {
	if len(seg.positions) == len(seg.tree)/2 {
		seg.compact(waiting)
	}
	seg.positions = append(seg.positions, pos)
	seg.set(len(seg.positions)-1, key)
}

// compact drops the positions that have left, and makes room for at least as
// many again as remain.
func (seg *segmentTree) compact(waiting func(position) bool) {
	keys, kept := seg.tree[len(seg.tree)/2:], 0
	for at, pos := range seg.positions {
		if waiting(pos) {
			seg.positions[kept], keys[kept] = pos, keys[at]
			kept++
		}
	}
	seg.positions = seg.positions[:kept]
	leaves := 16
	for leaves < 2*kept {
		leaves *= 2
	}
	if 2*leaves > cap(seg.tree) {
		seg.tree = make([]int64, 2*leaves)
	}
	seg.tree = seg.tree[:2*leaves]
	copy(seg.tree[leaves:], keys[:kept])
	for node := leaves + kept; node < 2*leaves; node++ {
		seg.tree[node] = never
	}
	for node := leaves - 1; node > 0; node-- {
		seg.tree[node] = min(seg.tree[2*node], seg.tree[2*node+1])
	}
}
