package forecast

import (
	"time"

	"sublet/internal/model/timeline"
)

// LZSlot is the time that one symbol stands for. A year of them grows phrases
// that are hours long, which symbols of a minute would not.
const LZSlot = lzSlotSeconds * time.Second

const lzSlotSeconds = 15 * 60

// The symbols.
const (
	lzIdle = iota
	lzBusy
)

// LZ is the incremental-parsing predictor of Feder, Merhav and Gutman,
// "Universal prediction of individual sequences" (1992).
//
// History is a string with a symbol for each slot: busy if the slot holds any
// presence, and otherwise idle. The string is cut into phrases as in LZ78, each
// the shortest that is not a phrase already, and the phrases form a tree. The
// context of a symbol is the part of its phrase that came before it. If a
// context has been followed n times, b of them by busy, the next slot is busy
// with chance (b + 2r) / (n + 2).
//
// Laplace's rule has r = 1/2. Here r is the machine's own rate of return: the
// share of slots after an idle one that were busy, itself by Laplace's rule.
// Every phrase ends in contexts that have hardly been seen, and 1/2 would give
// them all the same few chances, each far too high. The chance is used as it
// is, with no guess drawn at random from it.
//
// A slot that has a gap and no presence gives no symbol, and the phrase starts
// again. The predictor knows nothing of the time of day, and it forgets the
// context at the end of each phrase: both are the method's. The tree gains one
// node a phrase, so it grows more slowly than the history.
type LZ struct {
	// nodes[0] is the root, so a child of 0 means none.
	nodes []lzNode
	at    int32
	// phrase is the length of the context.
	phrase int
	// afterIdle counts the symbols that followed an idle one.
	afterIdle [2]int
	lastIdle  bool

	// slot numbers the slot that is being observed, up to cursor.
	slot        int64
	cursor      time.Time
	busy, blind bool
}

type lzNode struct {
	child, count [2]int32
}

// NewLZ returns a predictor with no history.
func NewLZ() *LZ { return &LZ{nodes: make([]lzNode, 1)} }

func lzSlotAt(t time.Time) int64 { return t.Unix() / lzSlotSeconds }

func lzSlotStart(slot int64) time.Time { return time.Unix(slot*lzSlotSeconds, 0) }

// Observe takes the next segment of history. Time that is skipped, or that
// comes twice, is taken as a gap.
func (z *LZ) Observe(segment timeline.Segment) {
	if segment.Empty() {
		return
	}
	if !segment.Start.Equal(z.cursor) {
		z.skipTo(segment.Start)
	}
	if segment.Kind == timeline.Gap {
		z.skipTo(segment.End)
		return
	}
	present := segment.Kind == timeline.Presence
	for last := lzSlotAt(segment.End); z.slot < last; z.slot++ {
		z.busy = z.busy || present
		z.closeSlot()
	}
	z.busy = z.busy || present && segment.End.After(lzSlotStart(z.slot))
	z.cursor = segment.End
}

func (z *LZ) skipTo(t time.Time) {
	if slot := lzSlotAt(t); slot != z.slot {
		z.blind = true
		z.closeSlot()
		if slot != z.slot+1 {
			z.restart()
		}
		z.slot = slot
	}
	z.cursor, z.blind = t, t.After(lzSlotStart(z.slot))
}

func (z *LZ) restart() { z.at, z.phrase, z.lastIdle = 0, 0, false }

func (z *LZ) closeSlot() {
	switch {
	case z.busy:
		z.learn(lzBusy)
	case z.blind:
		z.restart()
	default:
		z.learn(lzIdle)
	}
	z.busy, z.blind = false, false
}

func (z *LZ) learn(symbol int) {
	if z.lastIdle {
		z.afterIdle[symbol]++
	}
	z.lastIdle = symbol == lzIdle
	node := &z.nodes[z.at]
	node.count[symbol]++
	z.at, z.phrase = node.child[symbol], z.phrase+1
	if z.at == 0 {
		node.child[symbol], z.phrase = int32(len(z.nodes)), 0
		z.nodes = append(z.nodes, lzNode{})
	}
}

func (z *LZ) chance(at int32) float64 {
	rate := float64(z.afterIdle[lzBusy]+1) / float64(z.afterIdle[lzIdle]+z.afterIdle[lzBusy]+2)
	count := z.nodes[at].count
	return (float64(count[lzBusy]) + 2*rate) / float64(count[lzIdle]+count[lzBusy]+2)
}

// Risk returns the highest chance of a return in any minute from now to the end
// of the lead, and the time until which that stands. A slot's chance is spread
// evenly over its minutes. Later slots are reached through the tree as it is,
// as if the owner stayed away. What is left of a slot that is busy already
// takes the chance of the next.
func (z *LZ) Risk(now, _ time.Time, lead time.Duration) (chance float64, until time.Time) {
	first, last := lzSlotAt(now), lzSlotAt(now.Add(lead))
	// History that lags the query by more than a slot is taken as lagging by one.
	at, slot := z.at, min(first, max(z.slot, first-1))
	if z.busy {
		at, slot = z.nodes[at].child[lzBusy], slot+1
	}
	for end := max(last, slot); slot <= end; slot++ {
		if slot >= first {
			chance = max(chance, z.chance(at))
		}
		at = z.nodes[at].child[lzIdle]
	}
	return chance / LZSlot.Minutes(), timeline.Earlier(lzSlotStart(first+1), lzSlotStart(last+1).Add(-lead))
}

// Context returns how much time the current context covers, how often it has
// been followed by a busy slot, and how often by any.
func (z *LZ) Context() (length time.Duration, busy, seen int) {
	count := z.nodes[z.at].count
	return time.Duration(z.phrase) * LZSlot, int(count[lzBusy]), int(count[lzIdle] + count[lzBusy])
}
