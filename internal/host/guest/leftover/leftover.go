// Package leftover tells whether the processes that a job's command left behind are still
// working, or only wait for work that will not come.
//
// They are idle once none has done anything for a time, which depends on what they wait
// for. To end work too early loses it, and to end a daemon late only holds a slot, so
// whatever is not understood is given long.
package leftover

import (
	"slices"
	"strings"
	"time"

	"sublet/internal/host/proc"
)

// These are the times for which a process may do nothing, and still count as working.
const (
	// passive is for one that cannot go on unless another process acts.
	passive = 3 * time.Second
	// daemon is for one that listens on a socket, and has left the job's session.
	daemon = 15 * time.Second
	// server is for one that listens, and has stayed.
	server = time.Minute
	// unknown is for one that may be waiting for a timer, a device or another machine.
	unknown = 10 * time.Minute
	// scheduled is for one that has a next step, and waits for its time or for a lock.
	scheduled = 24 * time.Hour
)

const (
	tick = 10 * time.Millisecond
	// An idle daemon's housekeeping takes less than a fiftieth of a core, and fewer bytes.
	idleShare = 50
	idleBytes = 64 << 10
)

// passivePrograms do nothing of their own accord.
var passivePrograms = []string{
	"ssh-agent", "gpg-agent", "dirmngr", "keyboxd", "scdaemon", "tmux: server", "screen", "dbus-daemon", "dbus-launch", "Xvfb",
}

// effort is what some processes have done since they started.
type effort struct {
	processor     time.Duration
	read, written uint64
}

// Watch follows the leftovers of one job. It is not safe for concurrent use.
type Watch struct {
	// Session is that of the job's first process.
	Session int

	// pids, patience and runnable are what the last look found.
	pids     []int
	patience time.Duration
	runnable bool
	// quietSince is the running time at which they last worked, and before their effort then.
	quietSince time.Duration
	before     effort
}

// Idle takes a look, which may be slow. The job's running time is its clock, so time
// frozen is not taken for time idle.
func (w *Watch) Idle(pids []int, ran time.Duration) bool {
	var (
		sum      effort
		patience time.Duration
		runnable bool
	)
	for _, pid := range pids {
		stat, err := proc.System.Stat(pid)
		if err != nil {
			w.pids = nil
			return false
		}
		sum.processor += time.Duration(int(stat.UTime+stat.STime)+stat.CUTime+stat.CSTime) * tick
		sum.read += proc.Of(pid).Count("io", "rchar")
		sum.written += proc.Of(pid).Count("io", "wchar")
		patience = max(patience, w.patienceFor(stat, pids))
		runnable = runnable || proc.Of(pid).Runnable()
	}
	// On a busy machine, a process at idle priority gets no processor time for long.
	starved := runnable && w.runnable
	if starved || patience != w.patience || !slices.Equal(pids, w.pids) || sum.exceeds(w.before, patience) {
		w.quietSince, w.before = ran, sum
	}
	w.pids, w.patience, w.runnable = pids, patience, runnable
	return len(pids) > 0 && !runnable && ran-w.quietSince >= patience
}

// exceeds reports whether more has been done since before than idling takes.
func (e effort) exceeds(before effort, patience time.Duration) bool {
	return e.processor-before.processor > min(patience, unknown)/idleShare ||
		e.read+e.written-before.read-before.written > idleBytes ||
		patience >= server && e.written != before.written
}

// patienceFor goes by the kernel function in which the process's first thread sleeps.
func (w *Watch) patienceFor(stat proc.Stat, all []int) time.Duration {
	process := proc.Of(stat.PID)
	function := process.Read("wchan")
	sleepsIn := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(function, part) })
	}
	// These do something for a script only by ending, and nothing if none waits for them.
	delays := stat.Comm == "sleep" || stat.Comm == "tail"
	switch {
	case slices.Contains(passivePrograms, stat.Comm), delays && !slices.Contains(all, stat.PPID), isPrompt(stat):
		return passive
	case delays, sleepsIn("nanosleep", "lock_inode_wait", "setlk"):
		return scheduled
	case stat.State == "T", stat.NumThreads == 1 && sleepsIn("do_wait", "pipe_read", "wait_for_partner", "sys_pause", "sigsuspend"):
		return passive
	}
	switch sockets := process.Sockets(); {
	case !sockets.Listening || sockets.Connected:
		return unknown
	case stat.Session == w.Session:
		return server
	}
	return daemon
}

// isPrompt reports whether a process is a shell with a terminal and no script.
func isPrompt(stat proc.Stat) bool {
	process := proc.Of(stat.PID)
	return strings.HasSuffix(stat.Comm, "sh") && len(process.Args()) == 1 && strings.HasPrefix(process.Link("fd/0"), "/dev/pts/")
}
