package guest

import (
	"fmt"
	"time"
)

const (
	// stallAfter is the silence after which the agent is taken to hang.
	stallAfter = 4 * time.Second

	// The keeper polls a job soon after a start or a kill, often while it
	// runs, and seldom otherwise.
	firstPoll = 50 * time.Millisecond
	quickPoll = 200 * time.Millisecond
	slowPoll  = time.Second
)

// measurement is of the job's memory. It is taken outside the keeper's loop, so that it
// never delays a freeze.
type measurement struct {
	result chan int64
	busy   bool
	// notBefore keeps measuring from taking more than a tenth of a core.
	began, notBefore time.Time
}

func (s *service) nextPoll() time.Time {
	if at := s.job.killAt; !at.IsZero() && at.Before(s.pollAt) {
		return at
	}
	return s.pollAt
}

func (s *service) poll() {
	j := &s.job
	j.reap()
	if s.met && j.phase != phaseIdle && !s.agent.Attached() && !s.agent.Reachable() {
		s.end()
	}
	pause := slowPoll
	switch {
	case !j.killAt.IsZero() && !time.Now().Before(j.killAt):
		j.killAt = time.Now().Add(quickPoll)
		j.group.kill()
	case j.frozen:
		j.group.maintain(j.state())
	case j.phase == phaseStarted:
		pause = quickPoll
		s.pollRunning()
	case j.state().alive():
		pause = quickPoll
		j.group.maintain(j.state())
	}
	s.pollAt = time.Now().Add(pause)
}

func (s *service) pollRunning() {
	j, u := &s.job, &s.usage
	if s.agent.Silence() > stallAfter {
		s.suspendFor(Stalled, fmt.Sprintf("sublet was silent for %v, so the keeper froze the guest", stallAfter))
		return
	}
	if limit := j.settings.TimeLimit; limit > 0 && j.runningTime() >= limit {
		j.timedOut = true
		_ = j.stop(j.settings.Signal)
		return
	}
	shortage := s.shortage()
	if shortage == lastingShortage {
		s.suspendFor(OverMemory, new(OverMemoryError).Error())
		return
	}
	j.setPaused(shortage == passingShortage)
	if j.paused {
		return
	}
	j.group.maintain(j.state())
	if s.hasNewRoot() {
		s.tell(nil)
	}
	if u.busy || !time.Now().After(u.notBefore) {
		return
	}
	if _, measure := j.group.meter(); measure != nil {
		u.busy, u.began = true, time.Now()
		go func() { u.result <- measure() }()
	}
}

// checkUsage freezes a job that was measured over its limit, and may still be so.
func (s *service) checkUsage(used int64) {
	j, u := &s.job, &s.usage
	u.busy = false
	u.notBefore = time.Now().Add(min(9*time.Since(u.began), 5*slowPoll))
	if j.phase != phaseStarted || j.frozen {
		return
	}
	if limit, measure := j.group.meter(); used > limit && measure != nil {
		s.suspendFor(OverMemory, (&OverMemoryError{used, limit}).Error())
	}
}

func (s *service) suspendFor(kind EventKind, detail string) {
	_ = s.job.suspend()
	s.tell(&Event{Kind: kind, Detail: detail})
}
