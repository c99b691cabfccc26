// Package oomd says when work must wait so that systemd-oomd kills nothing.
//
// systemd-oomd chooses its victim by reclaim, size or swap, and not by priority.
// Marking the guest with ManagedOOMPreference= would only turn it on the owner's
// programs, so sublet keeps the machine short of its limits instead.
package oomd

import (
	"bytes"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"
	"sync"
	"time"

	"sublet/internal/host/proc"
)

// Debian and Ubuntu kill in a user's manager once its memory pressure has been
// over 50% for 20 s, and Fedora in any slice at 80%. Pressure is an average over
// 10 s, which takes up to 7 s to fall under 50% after the stalls have ended.
const (
	highPercent = 40
	// tolerated is how long high pressure may last before work pauses.
	tolerated = 8 * time.Second
	// Pressure that outlasts longestPause has another cause, and is ignored.
	longestPause = 30 * time.Second

	// The kernel renews the average every 2 s.
	readEvery = time.Second
	// staleAfter is the age at which a reading says nothing of the present.
	staleAfter = 5 * time.Second
)

var cgroups = os.DirFS(proc.CgroupRoot)

func running(cgroups fs.FS) bool {
	_, err := fs.Stat(cgroups, "system.slice/systemd-oomd.service")
	return err == nil
}

// NearSwapLimit reports whether systemd-oomd runs and may soon kill for want of
// swap, given the counters of /proc/meminfo. It does so once nine tenths of both
// memory and swap are used. The two are added up here, because paging a guest
// out and restoring the owner move pages from one to the other.
func NearSwapLimit(meminfo map[string]int64) bool { return nearlyFull(meminfo) && running(cgroups) }

func nearlyFull(meminfo map[string]int64) bool {
	left, total := meminfo["MemAvailable"]+meminfo["SwapFree"], meminfo["MemTotal"]+meminfo["SwapTotal"]
	return meminfo["SwapTotal"] > 0 && left < total/8
}

// Watch follows the memory pressure of the cgroups that systemd-oomd may watch.
// The zero value is ready, and is safe for concurrent use.
type Watch struct {
	mu   sync.Mutex
	read time.Time
	// pauseFrom holds, for each cgroup under high pressure, when work must pause.
	pauseFrom map[string]time.Time
}

// MustPause reports whether work that stalls on memory should wait for now. It
// must be called every second or so while that work runs or waits.
func (w *Watch) MustPause() bool { return w.mustPause(cgroups, time.Now()) }

func (w *Watch) mustPause(cgroups fs.FS, now time.Time) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if now.Sub(w.read) >= readEvery {
		w.update(cgroups, now)
	}
	for _, from := range w.pauseFrom {
		if !now.Before(from) && now.Sub(from) < longestPause {
			return true
		}
	}
	return false
}

func (w *Watch) update(cgroups fs.FS, now time.Time) {
	before, from := w.pauseFrom, now.Add(tolerated)
	if now.Sub(w.read) > staleAfter {
		// Nothing says for how long the pressure has been high.
		before, from = nil, now
	}
	w.read, w.pauseFrom = now, map[string]time.Time{}
	if !running(cgroups) {
		return
	}
	for _, dir := range underPressure(cgroups, ".") {
		if known, ok := before[dir]; ok {
			w.pauseFrom[dir] = known
		} else {
			w.pauseFrom[dir] = from
		}
	}
}

// underPressure returns the slices and user managers below dir whose pressure is
// high. Those that do not hold the guest count too, since it can starve them.
func underPressure(cgroups fs.FS, dir string) (found []string) {
	entries, _ := fs.ReadDir(cgroups, dir)
	for _, entry := range entries {
		if name := entry.Name(); strings.HasSuffix(name, ".slice") || strings.HasPrefix(name, "user@") {
			child := path.Join(dir, name)
			if text, _ := fs.ReadFile(cgroups, child+"/memory.pressure"); fullPercent(text) > highPercent {
				found = append(found, child)
			}
			found = append(found, underPressure(cgroups, child)...)
		}
	}
	return found
}

// fullPercent returns the share of the last 10 s in which every task that had
// work was stalled, or zero if the text does not say.
func fullPercent(pressure []byte) float64 {
	_, rest, _ := bytes.Cut(pressure, []byte("full avg10="))
	value, _, _ := bytes.Cut(rest, []byte(" "))
	if percent, err := strconv.ParseFloat(string(value), 64); err == nil && percent > 0 {
		return min(percent, 100)
	}
	return 0
}
