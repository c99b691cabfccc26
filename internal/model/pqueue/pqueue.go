// Package pqueue is a priority queue. Unlike container/heap it is typed, and
// allocates nothing for each item.
package pqueue

// Item says whether it leaves the queue before another.
type Item[T any] interface{ Before(T) bool }

// Queue is a binary heap, with the next item to leave at index 0. The zero value
// is empty.
type Queue[T Item[T]] []T

// Push adds an item.
func (q *Queue[T]) Push(item T) {
	heap := append(*q, item)
	i := len(heap) - 1
	for ; i > 0 && item.Before(heap[(i-1)/2]); i = (i - 1) / 2 {
		heap[i] = heap[(i-1)/2]
	}
	heap[i], *q = item, heap
}

// Pop removes and returns the next item of a queue that is not empty.
func (q *Queue[T]) Pop() T {
	heap := *q
	first, last := heap[0], len(heap)-1
	i := 0
	for child := 1; child < last; i, child = child, 2*child+1 {
		if child+1 < last && heap[child+1].Before(heap[child]) {
			child++
		}
		if !heap[child].Before(heap[last]) {
			break
		}
		heap[i] = heap[child]
	}
	heap[i] = heap[last]
	clear(heap[last:])
	*q = heap[:last]
	return first
}
