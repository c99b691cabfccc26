package guest

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// withLocal lends out the agent's own view of the guest.
func (g *Guest) withLocal(do func(*freezer)) {
	g.looking.Lock()
	defer g.looking.Unlock()
	if s := g.state.Load(); s != nil {
		g.local.cgroup = s.Cgroup
	}
	do(&g.local)
}

func (g *Guest) pids() (pids []int) {
	if g.current().alive() {
		g.withLocal(func(f *freezer) { pids, _ = f.tree.PIDs() })
	}
	return pids
}

// helpKeeper is for a keeper that is slow to answer. It may have been stopped,
// or be waiting for its own pages, and the owner must not wait with it.
func (g *Guest) helpKeeper(reclaiming bool) {
	g.withLocal(func(f *freezer) {
		if keeper := f.tree.keeper; keeper != nil {
			_ = keeper.signal(unix.SIGCONT)
		}
		if reclaiming && !g.terms.Terminate && g.current().Phase == phaseStarted {
			_ = f.freeze()
		}
	})
}

// rescue freezes the guest of a keeper that has gone, and reports the loss.
func (g *Guest) rescue() {
	s := g.current()
	if s.Phase == phaseEnded {
		return
	}
	var pids []int
	var err error
	g.withLocal(func(f *freezer) {
		err = f.freeze()
		pids = f.tree.living()
	})
	s.Frozen = true
	g.state.Store(&s)
	g.events <- Event{Kind: Lost, Detail: describeLoss(pids, err)}
}

func describeLoss(pids []int, freezing error) string {
	if len(pids) == 0 {
		return ErrLost.Error()
	}
	ids := make([]string, len(pids))
	for i, pid := range pids {
		ids[i] = strconv.Itoa(pid)
	}
	outcome := "is frozen"
	if freezing != nil {
		outcome = fmt.Sprintf("could not all be frozen (%v)", freezing)
	}
	return fmt.Sprintf("%v; the guest %s, and `kill -KILL %s` ends it", ErrLost, outcome, strings.Join(ids, " "))
}

// stopAlone is Stop with no keeper. The true exit status went to another
// parent, so the one reported is that of the signal.
func (g *Guest) stopAlone(sig syscall.Signal) {
	if g.current().Phase == phaseEnded {
		return
	}
	if g.stopping.Swap(true) {
		g.withLocal((*freezer).kill)
		return
	}
	g.withLocal(func(f *freezer) {
		_ = f.tree.signal(sig)
		_ = f.thaw()
	})
	go func() {
		for killAt := time.Now().Add(g.terms.Grace); len(g.pids()) > 0; time.Sleep(firstLook) {
			if time.Now().After(killAt) {
				g.withLocal((*freezer).kill)
			}
		}
		g.current().Cgroup.remove()
		g.note(notice{
			State: state{Phase: phaseEnded},
			Event: &Event{Kind: Exited, Status: signalStatus(sig), Detail: "the guest was stopped without its keeper"},
		})
	}()
}
