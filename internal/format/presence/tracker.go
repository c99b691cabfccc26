package presence

import (
	"slices"
	"time"

	"sublet/internal/model/timeline"
)

// tracker pairs one machine's log-ins with their log-outs, through its boots and shutdowns.
type tracker struct {
	*machineLog
	// open are by terminal or by account.
	open  map[string]openSession
	power powerLog
}

func newTracker(m *machineLog) tracker { return tracker{machineLog: m, open: map[string]openSession{}} }

// close ends the session under a key, if there is one, and reports whether there was.
// add is one of the methods of machineLog.
func (t *tracker) close(key string, at time.Time, add func(line int, start, end time.Time)) bool {
	session, found := t.open[key]
	if found {
		add(session.line, session.start, at)
		delete(t.open, key)
	}
	return found
}

func (t *tracker) closeAll(at time.Time, add func(line int, start, end time.Time)) {
	for _, session := range t.open {
		add(session.line, session.start, at)
	}
	// A map keeps its size, and each walk through it would cost that.
	t.open = map[string]openSession{}
}

// boot takes the sessions that are still open to have lost their log-outs.
func (t *tracker) boot(at time.Time) {
	t.power.boots = append(t.power.boots, at)
	t.closeAll(at, t.addUnclosed)
}

// shutDown counts as a log-out of every session.
func (t *tracker) shutDown(at time.Time) {
	t.power.shutdowns = append(t.power.shutdowns, at)
	t.closeAll(at, t.addSession)
}

// finish is called at the end of the file.
func (t *tracker) finish() {
	t.closeAll(time.Time{}, t.addUnclosed)
	t.power.addDowntime(t.machineLog)
}

// powerLog is when a machine was started and shut down. A log-in also shows that it was on.
type powerLog struct{ boots, shutdowns, logins []time.Time }

// addDowntime sorts the log, and adds a gap from each shutdown until the machine is next on.
func (p *powerLog) addDowntime(m *machineLog) {
	for _, times := range [][]time.Time{p.boots, p.shutdowns, p.logins} {
		slices.SortFunc(times, time.Time.Compare)
	}
	for _, down := range p.shutdowns {
		// A log-in in the very minute of a shutdown came before it.
		if up := timeline.Sooner(firstFrom(p.boots, down), firstFrom(p.logins, down.Add(time.Minute))); !up.IsZero() {
			m.addGap(down, up)
		}
	}
}

// firstFrom returns the first of the sorted times that is not before from, or zero.
func firstFrom(times []time.Time, from time.Time) time.Time {
	if i, _ := slices.BinarySearchFunc(times, from, time.Time.Compare); i < len(times) {
		return times[i]
	}
	return time.Time{}
}
