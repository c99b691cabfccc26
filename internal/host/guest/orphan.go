package guest

import (
	"fmt"
	"strings"
	"syscall"
	"time"

	"sublet/internal/host/keeper"
)

// helpKeeper is for a keeper that is slow to answer. It may have been stopped,
// or be waiting for its own pages, and the owner must not wait with it.
func (j *Job) helpKeeper(verb keeper.Verb) {
	j.withGroup(func(g watchedGroup) {
		g.wakeKeeper()
		if verb == verbReclaim && !j.settings.Terminate && j.current().Phase == phaseStarted {
			_ = g.freeze()
		}
	})
}

// freezeOrphans freezes the job of a keeper that has gone, and reports the loss.
func (j *Job) freezeOrphans() {
	s := j.current()
	if s.Phase == phaseEnded {
		return
	}
	var pids []int
	var err error
	j.withGroup(func(g watchedGroup) {
		err = g.freeze()
		pids = g.list()
	})
	s.Frozen = true
	j.note(notice{State: s, Ran: j.Ran(), Event: &Event{Kind: Lost, Detail: describeLoss(pids, err)}})
}

func describeLoss(pids []int, freezing error) string {
	if len(pids) == 0 {
		return keeperKind.Lost().Error()
	}
	outcome := "is frozen"
	if freezing != nil {
		outcome = fmt.Sprintf("could not all be frozen (%v)", freezing)
	}
	return fmt.Sprintf("%v; the guest %s, and `kill -KILL %s` ends it", keeperKind.Lost(), outcome, strings.Trim(fmt.Sprint(pids), "[]"))
}

// stopOrphans is Stop with no keeper. The true exit status went to another
// parent, so the one reported is that of the signal.
func (j *Job) stopOrphans(sig syscall.Signal) {
	if j.current().Phase == phaseEnded {
		return
	}
	if j.stopping.Swap(true) {
		j.withGroup(watchedGroup.kill)
		return
	}
	j.withGroup(func(g watchedGroup) {
		_ = g.signal(sig)
		_ = g.thaw()
	})
	go func() {
		for killAt := time.Now().Add(j.settings.Grace); len(j.PIDs()) > 0; time.Sleep(firstPoll) {
			if time.Now().After(killAt) {
				j.withGroup(watchedGroup.kill)
			}
		}
		j.withGroup(watchedGroup.remove)
		j.note(notice{
			State: state{Phase: phaseEnded},
			Ran:   j.Ran(),
			Event: &Event{Kind: Exited, Ran: j.Ran(), Status: signalStatus(sig), Detail: "the guest was stopped without its keeper"},
		})
	}()
}
