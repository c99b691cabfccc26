package batchsim

import (
	"math"
	"slices"
)

// A ticket is one stay of a job in the queue. Tickets count up from 0, so the
// lower has waited longer.
type ticket int32

const (
	noTicket ticket = math.MaxInt32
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
	lanes []lane
	// waiting reports whether a ticket is still in the queue.
	waiting func(ticket) bool
}

// newIndex returns an index for the sizes, which are distinct and in order.
func newIndex(sizes []int, waiting func(ticket) bool) *index {
	return &index{sizes, make([]lane, len(sizes)+1), waiting}
}

// rank returns how many of the sizes are at most size.
func (x *index) rank(size int) int {
	n, found := slices.BinarySearch(x.sizes, size)
	if found {
		n++
	}
	return n
}

// add takes a ticket that is higher than all before it.
func (x *index) add(t ticket, size int, key int64) {
	for i := x.rank(size); i < len(x.lanes); i += i & -i {
		x.lanes[i].add(t, key, x.waiting)
	}
}

// oldest returns the first job with at most that size and key, or noTicket.
func (x *index) oldest(size int, key int64) ticket {
	best := noTicket
	for i := x.rank(size); i > 0; i &= i - 1 {
		l := &x.lanes[i]
		for l.holds(key) {
			at := l.first(key)
			if x.waiting(l.tickets[at]) {
				best = min(best, l.tickets[at])
				break
			}
			l.set(at, never)
		}
	}
	return best
}

// least returns, of the jobs with at most that size, the first of those with
// the least key. With no such job it returns noTicket and never.
func (x *index) least(size int) (best ticket, key int64) {
	best, key = noTicket, never
	for i := x.rank(size); i > 0; i &= i - 1 {
		l := &x.lanes[i]
		for l.holds(key) {
			at := l.first(l.tree[1])
			if t := l.tickets[at]; x.waiting(t) {
				if l.tree[1] < key || t < best {
					best, key = t, l.tree[1]
				}
				break
			}
			l.set(at, never)
		}
	}
	return best, key
}

// lane is tickets in order, under a tree in which each node has the least key
// below it. The root is at 1, and the second half of the tree is its leaves.
type lane struct {
	tickets []ticket
	tree    []int64
}

// holds reports whether some ticket's key is at most key.
func (l *lane) holds(key int64) bool {
	return len(l.tree) > 0 && l.tree[1] <= key && l.tree[1] != never
}

// first returns the position of the first such ticket, given that there is one.
func (l *lane) first(key int64) int {
	key = min(key, never-1)
	leaves, node := len(l.tree)/2, 1
	for node < leaves {
		if node *= 2; l.tree[node] > key {
			node++
		}
	}
	return node - leaves
}

func (l *lane) set(at int, key int64) {
	for node := len(l.tree)/2 + at; node > 0 && l.tree[node] != key; node /= 2 {
		l.tree[node] = key
		key = min(key, l.tree[node^1])
	}
}

func (l *lane) add(t ticket, key int64, waiting func(ticket) bool) {
	if len(l.tickets) == len(l.tree)/2 {
		l.compact(waiting)
	}
	l.tickets = append(l.tickets, t)
	l.set(len(l.tickets)-1, key)
}

// compact drops the tickets that have left, and makes room for at least as
// many again as remain.
func (l *lane) compact(waiting func(ticket) bool) {
	keys, kept := l.tree[len(l.tree)/2:], 0
	for at, t := range l.tickets {
		if waiting(t) {
			l.tickets[kept], keys[kept] = t, keys[at]
			kept++
		}
	}
	l.tickets = l.tickets[:kept]
	leaves := 16
	for leaves < 2*kept {
		leaves *= 2
	}
	if 2*leaves > cap(l.tree) {
		l.tree = make([]int64, 2*leaves)
	}
	l.tree = l.tree[:2*leaves]
	copy(l.tree[leaves:], keys[:kept])
	for node := leaves + kept; node < 2*leaves; node++ {
		l.tree[node] = never
	}
	for node := leaves - 1; node > 0; node-- {
		l.tree[node] = min(l.tree[2*node], l.tree[2*node+1])
	}
}
