package guest

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"sublet/test/testenv"
)

// difficult holds guests that are hard to stop. Each prints as long as it runs.
var difficult = map[string]string{
	"plain":   `echo ready; while :; do echo; done`,
	"setsid":  `(setsid sh -c 'trap "" TSTP TERM HUP INT; echo ready; while :; do echo; done' &); exec sleep 1000`,
	"threads": `"$SELF" --play threads & echo ready; while :; do echo; done`,
	"forks":   `echo ready; while :; do (setsid echo &); /bin/true; done`,
	"vforks":  `"$SELF" --play vforks & echo ready; while :; do /bin/echo; done`,
	"hops":    `echo 'echo; sh "$0" &' >"$DIR/hop"; setsid sh "$DIR/hop" & echo ready; exec sleep 1000`,
	"sigcont": `for i in 1 2 3; do setsid sh -c 'echo $$ >>"$DIR/pids"; until [ $(wc -l <"$DIR/pids") = 3 ]; do :; done
		all=$(cat "$DIR/pids"); echo ready; while :; do kill -CONT $all; echo; done' & done; wait`,
}

func TestFreezeStopsEveryProcess(t *testing.T) {
	for name, script := range difficult {
		t.Run(name, func(t *testing.T) {
			r := newFixture(t, script)
			g := r.start()
			for range 3 {
				must(t, g.Reclaim())
				if g.Running() {
					t.Fatal("Running after Reclaim")
				}
				r.staysQuiet()
				printed := len(r.output())
				must(t, g.Run(AllMemory()))
				testenv.Eventually(t, "the guest to go on", func() bool { return len(r.output()) > printed })
			}
			g.Stop(syscall.SIGKILL)
			r.awaitExit(g, 137)
		})
	}
}

func TestStopReachesAChildThatIsBeingForked(t *testing.T) {
	for range 10 {
		r := newFixture(t, difficult["hops"])
		g := r.start()
		testenv.Eventually(t, "some hops", func() bool { return len(r.output()) > 10 })
		g.Stop(syscall.SIGTERM)
		r.awaitExit(g, 143)
	}
}

func TestFreezeHoldsASignalUntilTheThaw(t *testing.T) {
	r := newFixture(t, `trap 'echo heard' USR1; echo ready; while :; do sleep 0.01; done`)
	g := r.start()
	must(t, errors.Join(g.Reclaim(), g.Signal(syscall.SIGUSR1), g.Signal(syscall.SIGCONT)))
	r.staysQuiet()
	if strings.Contains(r.output(), "heard") {
		t.Fatal("the signal was handled while frozen")
	}
	must(t, g.Run(AllMemory()))
	r.awaitOutput("heard")
}

func TestFreezeIsRenewedAfterASIGCONTFromOutside(t *testing.T) {
	t.Parallel()
	r := newFixture(t, `echo ready; exec sleep 1000`)
	must(t, r.start().Reclaim())
	r.awaitFrozen()
	must(t, syscall.Kill(r.pids()[0], syscall.SIGCONT))
	r.awaitFrozen()
}

// Wrappers such as su do this when they have seen their child stop.
func TestFreezeIsUndoneForAProcessThatStopsItselfAfterTheThaw(t *testing.T) {
	// On a busy machine the guest may not get to its stop within selfStopWindow.
	for range 10 {
		r := newFixture(t, `echo ready; until [ -e "$DIR/go" ]; do sleep 0.01; done; kill -STOP $$; exit 4`)
		g := r.start()
		must(t, g.Reclaim())
		must(t, os.WriteFile(filepath.Dir(r.spec.StateDir)+"/go", nil, 0o600))
		must(t, g.Run(AllMemory()))
		thawed := time.Now()
		testenv.Eventually(t, "the guest to end or stay stopped", func() bool {
			frozen, _ := r.frozen()
			return len(g.Events()) > 0 || frozen > 0 && time.Since(thawed) > selfStopWindow
		})
		if len(g.Events()) > 0 {
			r.awaitExit(g, 4)
			return
		}
	}
	t.Error("the guest stayed stopped every time")
}

func TestTreeFreezesProcessesThatItDidNotStart(t *testing.T) {
	bystander := newFixture(t, `echo ready; exec sleep 1000`)
	r := newFixture(t, `setsid sleep 1000 & sleep 1000 & echo ready; wait`)
	// Both are in the test's own process group, which must not be signalled.
	startDirectly(bystander)
	job := startDirectly(r)
	tree, err := NewTree(job.Process.Pid)
	must(t, err)
	defer tree.Close()
	must(t, tree.Freeze())
	r.awaitFrozen()
	bystander.awaitThawed()
	must(t, tree.Thaw())
	r.awaitThawed()

	must(t, job.Process.Kill())
	_ = job.Wait()
	must(t, tree.Freeze())
	r.awaitFrozen()
	pids, err := tree.PIDs()
	must(t, err)
	slices.Sort(pids)
	if want := slices.Sorted(slices.Values(r.pids())); len(pids) != 2 || !slices.Equal(pids, want) {
		t.Errorf("the orphans are %v, and the tree has %v", want, pids)
	}
}

func startDirectly(r *fixture) *exec.Cmd {
	cmd := exec.Command(r.spec.Command[0], r.spec.Command[1:]...)
	cmd.Stdout = r.spec.Stdout
	must(r, cmd.Start())
	r.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	r.awaitOutput("ready")
	return cmd
}

func TestTreeRefusesWhatWouldFreezeItself(t *testing.T) {
	for _, pid := range []int{os.Getpid(), os.Getppid(), 1, 0, -1, 1 << 30} {
		if _, err := NewTree(pid); err == nil {
			t.Errorf("process %d was accepted", pid)
		}
	}
}

// BenchmarkReclaim times Reclaim while a process at normal priority spins on
// every core, as a share of the 50 ms that it should stay within. It also gives
// the latest that the guest was seen to act, by its output's modification time.
func BenchmarkReclaim(b *testing.B) {
	const aim = 50 * time.Millisecond
	startDirectly(newFixture(b, `for i in $(seq $(nproc)); do while :; do :; done & done; echo ready; wait`))
	for name, script := range difficult {
		b.Run(name, func(b *testing.B) {
			r := newFixture(b, script)
			g := r.start()
			var took []time.Duration
			var acted time.Duration
			for b.Loop() {
				time.Sleep(2 * autogroupPause)
				began := time.Now()
				must(b, g.Reclaim())
				took = append(took, time.Since(began))
				time.Sleep(autogroupPause)
				out, err := r.spec.Stdout.Stat()
				must(b, errors.Join(err, g.Run(AllMemory())))
				acted = max(acted, out.ModTime().Sub(began))
			}
			slices.Sort(took)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(took[len(took)/2])/float64(aim), "median/50ms")
			b.ReportMetric(float64(took[len(took)-1])/float64(aim), "worst/50ms")
			b.ReportMetric(float64(acted)/float64(aim), "acted/50ms")
		})
	}
}
