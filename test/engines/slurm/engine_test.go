//go:build linux

package slurm

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"sublet/internal/engine"
)

var withdrawn = engine.Offer{}

func TestJobWithNoLimitGetsAWindowThatALongJobDoesNot(t *testing.T) {
	t.Parallel()
	n := takeNode(t)
	renew := func() {
		e := n.engine("")
		n.Must(e.Tell(t.Context(), lentFor(30*time.Minute)), e.Tell(t.Context(), lentFor(30*time.Minute)))
	}
	renew()
	long, unlimited := n.submit(sleeper, "--time=2:00:00"), n.submit(sleeper)
	renew()
	n.stillWaits(long)

	must(t, "scancel", long)
	n.until("a turn to be taken", func() bool {
		renew()
		return n.job(unlimited, "%T") == "RUNNING"
	})
	// The backfill scheduler writes no limit as a year.
	n.Expect("UNLIMITED 365-00:00:00", n.job(unlimited, "%l"))
	n.stillWaits(n.submit(sleeper, "--time=2:00:00"))
}

func TestSuspendedJobsGetTheirCPUsBackBeforeNewOnes(t *testing.T) {
	t.Parallel()
	n := takeNode(t)
	// The scheduler has time to act between any two calls.
	e := n.engine(n.wrapTools("sleep 1"))
	first := n.run("--cpus-per-task=2")
	second := n.submit(sleeper)
	n.Must(e.Tell(t.Context(), withdrawn), e.Tell(t.Context(), engine.Offer{Lent: true}))
	n.awaitJob(first, "RUNNING")
	n.stillWaits(second)
}

// The setting came with Slurm 23.11, so scontrol is made to report it.
func TestNoJobIsResumedWithinTheSuspendGraceTime(t *testing.T) {
	t.Parallel()
	n := takeNode(t)
	e := n.engine(n.wrapTools(`[ "$*" = "show config" ] && { $real "$@"; cat setting; exit; }`))
	graceTime := func(seconds string) {
		n.Must(os.WriteFile(n.Dir+"/setting", []byte("PreemptParameters       = reorder_count=2,Suspend_Grace_Time="+seconds+"\n"), 0o644))
	}
	graceTime("3600")
	id := n.run()
	n.Must(e.Tell(t.Context(), withdrawn))
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	err := e.Tell(ctx, engine.Offer{Lent: true})
	if state := n.job(id, "%T"); state != "SUSPENDED" || !n.closed() || !strings.Contains(fmt.Sprint(err), "suspend_grace_time") {
		t.Fatalf("the job is %s, the reservations are %v, and the error is %v", state, n.reservations(), err)
	}

	graceTime("4")
	n.Must(e.Tell(t.Context(), engine.Offer{Lent: true}))
	n.awaitJob(id, "RUNNING")
}

func TestReturnThatHasStartedIsReplacedWithNoGap(t *testing.T) {
	t.Parallel()
	n := takeNode(t)
	n.Must(n.engine("").Tell(t.Context(), lentFor(-time.Minute)))
	long, short := n.submit(sleeper, "--time=2:00:00"), n.submit(sleeper, "--time=10")
	n.stillWaits(short)
	n.Must(n.engine(n.wrapTools("sleep 1")).Tell(t.Context(), lentFor(time.Hour)))
	n.awaitJob(short, "RUNNING")
	n.stillWaits(long)
}

func TestRenewalIsOneCallThatChangesNothing(t *testing.T) {
	t.Parallel()
	n := takeNode(t)
	e := n.engine(n.wrapTools(""))
	for _, offer := range []engine.Offer{lentFor(time.Hour), {Lent: true}, withdrawn} {
		n.Must(e.Tell(t.Context(), offer), e.Tell(t.Context(), offer), os.Remove(n.Dir+"/calls"))
		if !offer.FreeUntil.IsZero() {
			offer.FreeUntil = offer.FreeUntil.Add(30 * time.Second)
		}
		n.Must(e.Tell(t.Context(), offer))
		if calls := n.calls(); len(calls) != 1 || !strings.Contains(calls[0], "show reservation") {
			t.Errorf("renewing %+v called %q", offer, calls)
		}
	}
	must(t, "scontrol", "delete", "ReservationName=sublet_closed_"+n.name)
	n.Must(e.Tell(t.Context(), withdrawn))
	if !n.closed() {
		t.Error("a renewal did not put back the reservation")
	}
}

func TestAdministratorsReservationsStandOverSublets(t *testing.T) {
	t.Parallel()
	n := takeNode(t)
	e := n.engine("")
	n.Must(e.Tell(t.Context(), withdrawn))
	for name, when := range map[string][]string{"repairs": {"StartTime=now", "Flags=MAINT"}, "class": {"StartTime=now+2hours"}} {
		must(t, "scontrol", append([]string{"create", "reservation", "ReservationName=" + name, "Nodes=" + n.name, "Users=root", "Duration=60"}, when...)...)
		defer exec.Command("scontrol", "delete", "ReservationName="+name).Run() //nolint:errcheck // Slurm purges one that has ended.
	}
	n.until("maintenance to show", func() bool { return strings.Contains(must(t, "scontrol", "show", "node", n.name), "MAINTENANCE") })
	before := must(t, "scontrol", "show", "reservation", "repairs")
	id := n.submit(sleeper, "--time=1")
	for _, offer := range []engine.Offer{lentFor(time.Hour), withdrawn, {Lent: true}} {
		n.Must(e.Tell(t.Context(), offer))
	}
	n.Expect(must(t, "scontrol", "show", "node", n.name), "MAINTENANCE")
	n.stillWaits(id)
	n.Expect(must(t, "scontrol", "show", "reservation", "repairs"), before)
	n.Expect(n.Sublet("doctor", "--engine", "slurm", "--node", n.name), "repairs from", "class from", "has no DefaultTime")

	must(t, "scontrol", "update", "ReservationName=repairs", "EndTime=now")
	n.until("the node to open after its maintenance", func() bool {
		n.Must(e.Tell(t.Context(), engine.Offer{Lent: true}))
		return n.job(id, "%T") == "RUNNING"
	})
}

// The last task of an array has the number that also means the whole array.
func TestOnlyThisNodesTaskOfAnArrayIsTouched(t *testing.T) {
	n, other := takeNode(t), takeNode(t)
	n.Must(n.engine("").Tell(t.Context(), withdrawn))
	array := n.submit(sleeper, "--partition=all", "--array=1-2", "--cpus-per-task=2", "--exclude="+allBut(n.name, other.name))
	defer must(t, "scancel", array)
	n.awaitJob(array+"_1", "RUNNING")
	e := n.engine("")
	n.Must(e.Tell(t.Context(), engine.Offer{Lent: true}))
	n.awaitProcesses(array, 1, false)

	local, err := e.Scan()
	if len(local.Jobs) != 1 || local.Jobs[0].ID != array || !slices.Equal(local.Jobs[0].PIDs, n.pids(array)) {
		t.Errorf("Scan found %+v, %v; want job %s with %v", local.Jobs, err, array, n.pids(array))
	}
	n.Must(e.Tell(t.Context(), withdrawn), e.Evict(t.Context(), engine.Job{ID: other.job(array+"_1", "%A")}))
	n.Expect(n.job(array+"_2", "%T"), "SUSPENDED")
	n.Must(e.Evict(t.Context(), engine.Job{ID: array}))
	n.awaitRequeued(array + "_2")
	n.Expect(n.job(array+"_1", "%T"), "RUNNING")
}

func allBut(names ...string) string {
	var rest []string
	for i := range spareNodes {
		if name := fmt.Sprint("n", i); !slices.Contains(names, name) {
			rest = append(rest, name)
		}
	}
	return strings.Join(rest, ",")
}

func TestJobOnTwoNodesIsRequeuedAtOnce(t *testing.T) {
	n, other := takeNode(t), takeNode(t)
	id := n.submit("srun sh -c '"+sleeper+"'", "--partition=all", "--nodes=2", "--nodelist="+n.name+","+other.name)
	defer must(t, "scancel", id)
	n.awaitProcesses(id, 2, false)
	var found []int
	for _, each := range []*node{n, other} {
		local, err := each.engine("").Scan()
		if err != nil || len(local.Jobs) != 1 {
			t.Fatalf("on %s, Scan found %+v, %v", each.name, local.Jobs, err)
		}
		found = append(found, local.Jobs[0].PIDs...)
	}
	// There is the batch script, and a task on each node.
	slices.Sort(found)
	if len(slices.Compact(slices.Clone(found))) != 3 || len(found) != 3 {
		t.Errorf("the two nodes named the processes %v", found)
	}
	n.Must(other.engine("").Tell(t.Context(), withdrawn))
	n.awaitRequeued(id)
}

func TestEvictionCancelsOnlyWhatCannotBeRequeuedAndKeepsAHold(t *testing.T) {
	t.Parallel()
	n := takeNode(t)
	e := n.engine("")
	once, held := n.run("--no-requeue"), n.run()
	n.Must(e.Tell(t.Context(), withdrawn))
	must(t, "scontrol", "requeuehold", held)
	n.Must(e.Evict(t.Context(), engine.Job{ID: once}), e.Evict(t.Context(), engine.Job{ID: once}))
	n.awaitJob(once, "CANCELLED")
	n.awaitJob(held, "PENDING")
	if priority := n.job(held, "%Q"); priority != "0" {
		t.Errorf("the held job has priority %s", priority)
	}
}

// TestEachCallFailsInTurn fails the first call, then the second, and so on. A
// call fails either unheard, or after the controller has acted on it.
func TestEachCallFailsInTurn(t *testing.T) {
	t.Parallel()
	const lanes = 3
	for mode, act := range map[string]string{"unheard": "", "unanswered": `$real "$@" >/dev/null 2>&1;`} {
		for lane := range lanes {
			t.Run(fmt.Sprint(mode, lane), func(t *testing.T) {
				t.Parallel()
				n := takeNode(t)
				call := 1 + lane
				for n.survives(fmt.Sprintf(`test $(wc -l < calls) = %d && { %s echo injected >&2; exit 1; }`, call, act)) {
					call += lanes
				}
				if call < 15 {
					t.Errorf("a run of only %d calls had no failure", call)
				}
			})
		}
	}
}

// survives takes a job through a reclaim, a lease, a reclaim and an eviction, and
// reports whether a call failed. A failed step is tried again by a new engine, as
// by a keeper. After each step, Slurm must agree.
func (n *node) survives(fault string) (failed bool) {
	n.Must(n.engine("").Tell(n.Context(), lentFor(time.Hour)), os.RemoveAll(n.Dir+"/calls"))
	id := n.submit(sleeper, "--time=10")
	defer must(n, "scancel", id)
	n.awaitProcesses(id, 1, false)
	tools := n.wrapTools(fault)
	tell := func(offer engine.Offer) func(engine.Engine) error {
		return func(e engine.Engine) error { return e.Tell(n.Context(), offer) }
	}
	for i, step := range []struct {
		do               func(engine.Engine) error
		reservation, job string
	}{
		{tell(withdrawn), "closed", "SUSPENDED"},
		{tell(lentFor(time.Hour)), "return", "RUNNING"},
		{tell(withdrawn), "closed", "SUSPENDED"},
		{func(e engine.Engine) error { return e.Evict(n.Context(), engine.Job{ID: id}) }, "closed", "PENDING"},
	} {
		if err := step.do(n.engine(tools)); err != nil {
			failed = true
			n.Expect(err.Error(), "injected")
			if n.job(id, "%T") == "SUSPENDED" && !n.closed() {
				n.Fatalf("step %d left the job suspended on an open node:\n%s", i, n.calls())
			}
			n.Must(step.do(n.engine(tools)))
		}
		if have := n.reservations(); !slices.Equal(have, []string{"sublet_" + step.reservation + "_" + n.name}) {
			n.Fatalf("step %d left %v:\n%s", i, have, n.calls())
		}
		n.awaitJob(id, step.job)
	}
	n.awaitRequeued(id)
	return failed
}
