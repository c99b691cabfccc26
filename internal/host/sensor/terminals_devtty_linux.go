package sensor

import (
	"time"

	"sublet/internal/host/proc"
)

// traceTime is how long a scan of the processes stays fresh, and how long before
// a read through /dev/tty an event may lie and still account for it.
const traceTime = time.Second

// devTTY works out whose terminal was read through /dev/tty, as pagers and
// password prompts do. That name is one inode for every process's controlling
// terminal. The read raises no event on the terminal itself, and before Linux
// 6.5 does not move its access time either.
type devTTY struct {
	machine
	node *terminal
	// changed is when a pseudo-terminal last came or went.
	changed, scanned, sampled time.Time
	// owners holds the device numbers of the owner's controlling terminals, and
	// shared is set if the guest or a service account may have had one too.
	owners []uint64
	shared bool
	// readers holds the owner's foreground processes that have /dev/tty open.
	readers map[int]ttyReader
}

type ttyReader struct {
	device   uint64
	switches uint64
	// ran is when it was last found to have run.
	ran time.Time
}

// candidates returns the owner's terminals that a read just now can have been on.
// If the guest can have made it, one of the owner's readers must have run.
func (d *devTTY) candidates(now time.Time) []uint64 {
	d.sample(now)
	if now.Sub(d.scanned) > traceTime {
		d.scan(now, now)
	}
	if !d.shared && d.scanned.Sub(d.changed) > traceTime {
		return d.owners
	}
	var devices []uint64
	for _, reader := range d.readers {
		if now.Sub(reader.ran) <= traceTime {
			devices = append(devices, reader.device)
		}
	}
	return devices
}

// scan takes a reader that it has not met before to have run at the given time.
func (d *devTTY) scan(now, ran time.Time) {
	readers := map[int]ttyReader{}
	d.owners, d.shared = nil, false
	_ = d.processes().EachStat(func(stat proc.Stat) {
		if stat.TTY == 0 {
			return
		}
		if d.isGuest(stat.PID) {
			d.shared = true
			return
		}
		d.owners = append(d.owners, uint64(stat.TTY))
		if reader, known := d.readers[stat.PID]; known {
			readers[stat.PID] = reader
		} else if stat.PGRP == stat.TPGID && d.hasOpen(stat.PID, d.path("/dev/tty")) {
			readers[stat.PID] = ttyReader{uint64(stat.TTY), d.contextSwitches(stat.PID), ran}
		}
	})
	d.readers, d.scanned = readers, now
}

// sample notes which readers have run since the previous call.
func (d *devTTY) sample(now time.Time) {
	for pid, reader := range d.readers {
		if switches := d.contextSwitches(pid); switches != reader.switches {
			d.readers[pid] = ttyReader{reader.device, switches, now}
		}
	}
	d.sampled = now
}
