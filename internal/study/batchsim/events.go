package batchsim

// kind orders the events of one second.
type kind uint8

const (
	// expiry is a job on the cluster reaching its expected end.
	expiry kind = iota
	guestEnd
	leaseChange
	// giveUp is a guest having been frozen for too long.
	giveUp
	submission
	completion
)

type event struct {
	at int64
	// order breaks ties within a kind: it counts the starts of jobs.
	order int64
	job   int32
	kind  kind
}

func (e event) before(other event) bool {
	if e.at != other.at {
		return e.at < other.at
	}
	if e.kind != other.kind {
		return e.kind < other.kind
	}
	return e.order < other.order
}

// agenda is a binary heap of events. Unlike container/heap it allocates
// nothing for each.
type agenda []event

func (a *agenda) push(e event) {
	h := append(*a, e)
	i := len(h) - 1
	for ; i > 0 && e.before(h[(i-1)/2]); i = (i - 1) / 2 {
		h[i] = h[(i-1)/2]
	}
	h[i], *a = e, h
}

func (a *agenda) pop() event {
	h := *a
	first, last := h[0], len(h)-1
	i := 0
	for child := 1; child < last; i, child = child, 2*child+1 {
		if child+1 < last && h[child+1].before(h[child]) {
			child++
		}
		if !h[child].before(h[last]) {
			break
		}
		h[i] = h[child]
	}
	h[i], *a = h[last], h[:last]
	return first
}
