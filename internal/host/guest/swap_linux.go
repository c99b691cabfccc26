package guest

import (
	"math"
	"path/filepath"
	"strings"

	"sublet/internal/host/proc"
)

// leastSwap is the free swap below which there is as good as none.
const leastSwap = 32 << 20

// swapArea is a line of /proc/swaps, with its sizes in bytes.
type swapArea struct {
	// zram is the name of the device if that is zram, and otherwise empty.
	zram                 string
	size, used, priority int64
}

func parseSwaps(text string) []swapArea {
	var areas []swapArea
	for line := range strings.Lines(text) {
		// The path of a deleted file is followed by a word that says so.
		fields := strings.Fields(line)
		if len(fields) < 5 {
			continue
		}
		last := fields[len(fields)-4:]
		area := swapArea{size: proc.Number(last[1]) << 10, used: proc.Number(last[2]) << 10, priority: proc.Number(last[3])}
		if name := filepath.Base(fields[0]); last[0] == "partition" && strings.HasPrefix(name, "zram") {
			area.zram = name
		}
		if area.size > 0 && area.used >= 0 && area.used <= area.size {
			areas = append(areas, area)
		}
	}
	return areas
}

// swap is the machine's swap as a guest meets it, in bytes. zram and zswap keep
// pages in memory, compressed, so only what reaches a disk is given back.
type swap struct {
	total, used, onDisk int64
	// usable is the free swap on disk that the kernel fills before any zram.
	usable int64
	// compressed is the memory that zram and zswap take.
	compressed int64
	// zramFirst says that zram is filled no later than every disk, and zswap that
	// the guest's pages are compressed on their way to one.
	zramFirst, zswap bool
}

// sumSwap follows swapon(2): areas are filled by priority, and equals in turn.
func sumSwap(areas []swapArea) swap {
	zramPriority := int64(math.MinInt64)
	var s swap
	for _, area := range areas {
		if area.zram != "" {
			s.zramFirst, zramPriority = true, max(zramPriority, area.priority)
		}
	}
	for _, area := range areas {
		s.total, s.used = s.total+area.size, s.used+area.used
		if area.zram != "" {
			continue
		}
		s.onDisk += area.size
		if area.priority > zramPriority {
			s.zramFirst, s.usable = false, s.usable+area.size-area.used
		}
	}
	return s
}

// readSwap leaves zswap out for a guest whose cgroup bypasses it.
func readSwap(bypassesZswap bool) swap {
	areas := parseSwaps(proc.Value("/proc/swaps"))
	s := sumSwap(areas)
	for _, area := range areas {
		if area.zram == "" {
			continue
		}
		// The third field is mem_used_total; see zram in the kernel's admin guide.
		if fields := strings.Fields(proc.Value("/sys/block/" + area.zram + "/mm_stat")); len(fields) > 2 {
			s.compressed += proc.Number(fields[2])
		}
	}
	if !bypassesZswap && proc.Value("/sys/module/zswap/parameters/enabled") == "Y" {
		s.zswap, s.compressed = true, s.compressed+proc.System.Meminfo()["Zswap"]
	}
	return s
}

// inMemory estimates the memory that so many swapped bytes still take. The
// kernel does not say whose pages zram holds, so it is their share of the whole.
func (s swap) inMemory(swapped int64) int64 {
	if s.used == 0 {
		return 0
	}
	return int64(float64(s.compressed) * min(float64(swapped)/float64(s.used), 1))
}

// obstacle is why a guest's memory cannot be given back, as a clause, and what
// to do about it, as a sentence. The zero value is no obstacle.
type obstacle struct{ reason, remedy string }

func (s swap) obstacle() obstacle {
	switch {
	case s.total == 0:
		return obstacle{"there is no swap", "Add a swap file."}
	case s.onDisk == 0:
		return obstacle{"the only swap is zram, which is itself in memory", "Add a swap file, with a higher priority than zram's."}
	case s.zramFirst:
		return obstacle{"zram, which is itself in memory, is filled before the swap on disk", "Give the swap on disk a higher priority than zram's."}
	case s.usable < leastSwap:
		return obstacle{"the swap on disk is full", "Add more swap."}
	case s.zswap:
		return obstacle{"zswap keeps swapped pages in memory", "Turn zswap off."}
	}
	return obstacle{}
}

// freesMemory reports whether a page that is swapped now leaves memory.
func (s swap) freesMemory() bool { return s.obstacle() == obstacle{} }
