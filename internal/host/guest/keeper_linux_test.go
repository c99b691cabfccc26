package guest

import (
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"sublet/test/testenv"
)

const family = `(setsid sleep 1000 &); sleep 1000 & echo ready; wait`

func TestKeeperFreezesWhenTheAgentIsKilled(t *testing.T) {
	for _, onReclaim := range []OnReclaim{Freeze, Terminate} {
		t.Run(onReclaim.String(), func(t *testing.T) {
			r := newRig(t, family)
			r.spec.OnReclaim = onReclaim
			agent := r.startAgent(r.spec.Stdout)
			must(t, syscall.Kill(-agent.Process.Pid, syscall.SIGKILL))
			r.awaitFrozen()
			g := r.open()
			if !g.Adopted() || g.Running() || !slices.Equal(g.Command(), r.spec.Command) {
				t.Fatalf("adopted %v, running %v, command %q", g.Adopted(), g.Running(), g.Command())
			}
			must(t, g.Run(AllMemory()))
			r.awaitThawed()
			if r.output() != "ready\n" {
				t.Errorf("the guest did not simply go on: %q", r.output())
			}
		})
	}
}

func TestKeeperFreezesAGuestInItsGracePeriod(t *testing.T) {
	r := newRig(t, `trap 'echo saving' TERM; echo ready; while :; do sleep 0.01; done`)
	r.spec.OnReclaim = Terminate
	agent := r.startAgent(r.spec.Stdout)
	must(t, agent.Process.Signal(syscall.SIGUSR1))
	r.awaitOutput("saving")
	must(t, agent.Process.Kill())
	r.awaitFrozen()
	must(t, r.open().Reclaim())
	r.awaitThawed()
}

func TestKeeperFreezesWhenTheAgentHangs(t *testing.T) {
	t.Parallel()
	r := newRig(t, family)
	agent := r.startAgent(r.spec.Stdout)
	must(t, agent.Process.Signal(syscall.SIGSTOP))
	r.awaitFrozen()
	must(t, agent.Process.Signal(syscall.SIGCONT))
	r.awaitOutput("stalled running: false")
	r.awaitThawed()
}

func TestKeeperKeepsTheStatusForTheNextAgent(t *testing.T) {
	r := newRig(t, `sleep 1000 & echo $$ ready; wait`)
	must(t, r.startAgent(r.spec.Stdout).Process.Kill())
	r.awaitFrozen()
	first, err := strconv.Atoi(strings.Fields(r.output())[0])
	must(t, err)
	must(t, syscall.Kill(first, syscall.SIGKILL))
	testenv.Eventually(t, "the frozen straggler to be killed", func() bool { return len(r.pids()) == 0 })

	// An agent that does not take the status leaves it for the next.
	looker, err := Adopt(r.spec.StateDir)
	must(t, errors.Join(err, looker.Close()))
	g := r.open()
	r.awaitExit(g, 137)
	must(t, g.Close())
	if _, err := Adopt(r.spec.StateDir); !errors.Is(err, ErrNone) {
		t.Errorf("after the status was taken: %v", err)
	}
}

func TestKeeperWithNothingStartedExits(t *testing.T) {
	g := newRig(t, family).open()
	must(t, g.Close())
	awaitGone(t, g.keeper)
	if err := g.Run(AllMemory()); !errors.Is(err, os.ErrClosed) || len(g.Events()) > 0 {
		t.Errorf("Run after Close: %v, with %d events", err, len(g.Events()))
	}
}

func TestKeeperEndsTheGuestOfADeletedFolder(t *testing.T) {
	t.Parallel()
	r := newRig(t, family)
	g := r.start()
	must(t, errors.Join(g.Close(), os.RemoveAll(r.spec.StateDir)))
	awaitGone(t, g.keeper)
	if pids := r.pids(); len(pids) > 0 {
		t.Errorf("%v are left", pids)
	}
}

func TestKeeperDeathLeavesTheGuestFrozen(t *testing.T) {
	r := newRig(t, `trap 'sleep 1000 & echo grown' USR1; (setsid sleep 1000 & echo $!); sleep 1000 & echo ready; wait; wait`)
	g := r.start()
	orphan, err := strconv.Atoi(strings.Fields(r.output())[0])
	must(t, err)
	testenv.Eventually(t, "the keeper to tell the agent of the orphan", func() (known bool) {
		g.withLocal(func(f *freezer) { known = f.tree.byPID[orphan] != nil })
		return known
	})
	must(t, g.Signal(syscall.SIGUSR1))
	r.awaitOutput("grown")
	must(t, syscall.Kill(g.keeper, syscall.SIGKILL))
	e := r.await(g, Lost)
	r.awaitFrozen()
	for _, pid := range r.pids() {
		if !strings.Contains(e.Detail, strconv.Itoa(pid)) || !g.Owns(pid) {
			t.Errorf("process %d is forgotten: %s", pid, e.Detail)
		}
	}
	if err := g.Run(AllMemory()); !errors.Is(err, ErrLost) || g.Running() {
		t.Errorf("Run with no keeper: %v", err)
	}
	g.Stop(syscall.SIGTERM)
	r.awaitExit(g, 143)
}

// A full channel of events holds the agent at the point where it has not yet
// dealt with the keeper's death.
func TestKeeperDeathNeverMakesTheGuestTheOwners(t *testing.T) {
	r := newRig(t, `sleep 1000 & echo ready; wait`)
	g := r.start()
	for range cap(g.events) {
		g.events <- Event{Kind: Stalled}
	}
	must(t, syscall.Kill(g.keeper, syscall.SIGKILL))
	awaitGone(t, g.keeper)
	r.awaitFrozen()
	for _, pid := range r.pids() {
		if !g.Owns(pid) {
			t.Errorf("process %d is not taken for the guest's", pid)
		}
	}
	if g.Owns(os.Getpid()) {
		t.Error("the agent is taken for a process of the guest")
	}
	for range cap(g.events) {
		r.await(g, Stalled)
	}
	r.await(g, Lost)
}

func TestKeeperThatIsStoppedDoesNotHoldUpReclaim(t *testing.T) {
	r := newRig(t, family)
	g := r.start()
	must(t, syscall.Kill(g.keeper, syscall.SIGSTOP))
	must(t, g.Reclaim())
	r.awaitFrozen()
	must(t, g.Run(AllMemory()))
	r.awaitThawed()
}

func TestKeeperSurvivesUnknownVerbsAndNonsense(t *testing.T) {
	r := newRig(t, family)
	g := r.start()
	if err := g.call(request{Verb: "migrate"}); err == nil || !strings.Contains(err.Error(), "older sublet") {
		t.Errorf("an unknown verb: %v", err)
	}
	_, err := g.link.conn.Write([]byte("}{"))
	must(t, err)
	r.await(g, Lost)
	must(t, r.open().Run(AllMemory()))
	r.awaitThawed()
}

func TestKeeperOfANewerSubletIsLeftAlone(t *testing.T) {
	f, err := openFolder(t.TempDir())
	must(t, err)
	defer f.Close()
	listener, err := net.ListenUnix("unix", f.address())
	must(t, err)
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_, _ = io.WriteString(conn, `{"hello":{"version":2,"pid":4321,"terms":"another shape"}}`)
			_ = conn.Close()
		}
	}()
	if _, err := Open(Spec{StateDir: f.Name(), Command: []string{"true"}}); err == nil || !strings.Contains(err.Error(), "newer sublet") {
		t.Errorf("got %v", err)
	}
}

// File permissions do not stop root, so this reaches the checks on both sides.
func TestAnotherUsersKeeperIsNotAdopted(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can be two users")
	}
	r := newRig(t, family)
	r.spec.StateDir = testenv.DiskDir(t)
	must(t, os.Chown(r.spec.StateDir, nobody, nobody))
	r.binary, r.user = sharedCopy(t), &syscall.Credential{Uid: nobody, Gid: nobody}
	must(t, r.startAgent(r.spec.Stdout).Process.Kill())
	r.awaitFrozen()
	if _, err := Adopt(r.spec.StateDir); err == nil || !strings.Contains(err.Error(), "another user") {
		t.Errorf("Adopt: %v", err)
	}
	f, err := openFolder(r.spec.StateDir)
	must(t, err)
	defer f.Close()
	conn, err := net.DialUnix("unix", nil, f.address())
	must(t, err)
	defer conn.Close()
	if n, err := conn.Read(make([]byte, 1)); n > 0 || !errors.Is(err, io.EOF) {
		t.Errorf("the keeper spoke to another user: %v", err)
	}
}
