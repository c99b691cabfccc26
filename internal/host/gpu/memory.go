package gpu

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/dustin/go-humanize"

	"sublet/internal/host/proc"
)

// trifle is memory that a program takes merely by asking which cards there are.
const trifle = 32 << 20

// Held returns the ids of the cards that some processes have open. It asks no driver.
func Held(pids []int) []string {
	cards, _ := system.held(pids)
	return cards.IDs()
}

func (m *machine) held(pids []int) (Cards, map[int][]handle) {
	holders := map[int][]handle{}
	for _, pid := range pids {
		if handles := handlesOf(m.processes().Dir(pid)); len(handles) > 0 {
			holders[pid] = handles
		}
	}
	if len(holders) == 0 {
		return nil, nil
	}
	all := slices.Concat(slices.Collect(maps.Values(holders))...)
	return m.cards().where(func(c Card) bool { return c.openedBy(all) }), holders
}

// MustEnd says, as a clause, why some frozen processes may not keep their GPU memory. It
// is empty if they may, which is while at least half of each card's is known to be free.
// It may wait seconds for nvidia-smi, but only if they have a card of NVIDIA's open.
func MustEnd(ctx context.Context, pids []int) (why string) { return system.mustEnd(ctx, pids) }

func (m *machine) mustEnd(ctx context.Context, pids []int) string {
	cards, holders := m.held(pids)
	for _, card := range cards {
		// The memory of integrated graphics is the machine's, and a card that sleeps is not short of any.
		if card.integrated || card.asleep() {
			continue
		}
		free, total, err := m.memory(ctx, card)
		if err == nil && 2*free >= total {
			continue
		}
		held := "memory"
		if bytes, known := m.bytesHeld(ctx, card, holders); known && bytes <= trifle {
			continue
		} else if known {
			held = humanize.IBytes(uint64(bytes))
		}
		if err != nil {
			return fmt.Sprintf("it held %s on GPU %s, and how much is free there is not known (%v)", held, card.ID, err)
		}
		return fmt.Sprintf("it held %s on GPU %s, of which only %d%% was free", held, card.ID, 100*free/total)
	}
	return ""
}

// memory returns a card's free and total bytes. The total is positive, or there is an error.
func (m *machine) memory(ctx context.Context, card Card) (free, total int64, err error) {
	switch card.vendor {
	case nvidia:
		free, total, err = m.smi.memory(ctx, card)
	case amd:
		total = proc.Number(card.value("mem_info_vram_total"))
		free = total - proc.Number(card.value("mem_info_vram_used"))
	}
	if err == nil && total <= 0 {
		err = errors.New("its driver does not say")
	}
	return free, total, err
}

// bytesHeld returns how much of a card's memory some processes have.
func (m *machine) bytesHeld(ctx context.Context, card Card, holders map[int][]handle) (bytes int64, known bool) {
	if card.vendor == nvidia {
		processes, err := m.smi.processes(ctx, Cards{card})
		for _, p := range processes {
			if holders[p.pid] != nil {
				bytes += p.bytes
			}
		}
		return bytes, err == nil
	}
	counted := map[string]bool{}
	for pid, handles := range holders {
		for _, c := range card.clientsOf(m.processes().Dir(pid), handles) {
			if !counted[c.id] {
				counted[c.id] = true
				bytes += c.bytes
			}
		}
	}
	return bytes, len(counted) > 0
}
