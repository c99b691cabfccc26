package sensor

import (
	"slices"
	"time"
)

const (
	// pongSize bounds a WebSocket's pong, even under TLS. No HTTP request is as short.
	pongSize = 64
	// cellSize lies below a request to run a cell, and above those that a page
	// makes by itself when it connects and when a cell ends.
	cellSize = 360
	// A message is a poll if one within pollSlack bytes of its size came in the
	// last pollTime.
	pollSlack, pollTime = 2, 2 * time.Minute
)

// notebookTraffic tells work from what else a client sends to Jupyter. An idle
// page polls and saves over HTTP, so only WebSockets count.
type notebookTraffic struct {
	isWebSocket bool
	// size and at describe the latest large message.
	size uint64
	at   time.Time
	// work is the time of work not yet returned.
	work time.Time
}

// add takes the bytes received since the last call, and returns the time of any
// new work. Work on a new connection waits for the first pong, at most 30 s.
func (n *notebookTraffic) add(size uint64, now time.Time) (work time.Time) {
	switch {
	case size >= cellSize:
		if max(size, n.size)-min(size, n.size) > pollSlack || now.Sub(n.at) > pollTime {
			n.work = now
		}
		n.size, n.at = size, now
	case size > 0 && size <= pongSize:
		n.isWebSocket = true
	}
	if n.isWebSocket {
		work, n.work = n.work, time.Time{}
	}
	return work
}

const (
	// keySize lies below what VS Code sends for one key, even compressed.
	keySize = 80
	// Typing is busySeconds busy seconds among the last typingSeconds.
	busySeconds, typingSeconds = 4, 5
	// The idle level is the lowest peak among the last blocks of blockSeconds each.
	blockSeconds, blocks = 10, 30
)

// typingTraffic tells typing from what else a window sends to VS Code's server.
// Keep-alives and extensions' timers are either brief or never pause.
type typingTraffic struct {
	seconds int
	busy    [typingSeconds]bool
	peak    uint64
	peaks   []uint64
}

// add takes the bytes received in a second, and reports whether they are typing.
// They are not if echo says that they may be an answer to the server.
func (t *typingTraffic) add(size uint64, echo bool) bool {
	var idle uint64
	if len(t.peaks) > 0 {
		idle = slices.Min(t.peaks)
	}
	busy := !echo && size > idle+idle/4+keySize
	t.busy[t.seconds%typingSeconds] = busy
	t.peak = max(t.peak, size)
	t.seconds++
	if t.seconds%blockSeconds == 0 {
		t.peaks, t.peak = append(t.peaks[max(len(t.peaks)+1-blocks, 0):], t.peak), 0
	}
	count := 0
	for _, b := range t.busy {
		if b {
			count++
		}
	}
	return busy && count >= busySeconds
}
