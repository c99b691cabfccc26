//go:build linux

package htcondor

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"sublet/internal/model/lease"
	"sublet/test/desk"
	"sublet/test/testenv"
)

// used is the processor time of the job's three processes.
func (p *pool) used() (total time.Duration) {
	for _, pid := range p.GuestPIDs() {
		proc, err := procfs.NewProc(pid)
		p.Must(err)
		stat, err := proc.Schedstat()
		p.Must(err)
		total += time.Duration(stat.RunningNanoseconds)
	}
	return total
}

func TestAJobRunsOnlyWhileTheOwnerIsAway(t *testing.T) {
	t.Parallel()
	p := newPool(t)
	id := p.submit()
	p.awaitSlots(`isUndefined(SubletLent) && START == false`)
	p.Press()
	p.agent()
	p.awaitSlots(withdrawn)
	p.awaitRefusal(id)

	p.leave()
	p.awaitJob(id, running)
	p.AwaitRunning()
	p.awaitSlots(`SubletLent && SubletFreeUntil > time() && SubletFreeChance >= 0 && SubletFreeChance <= 1`)
	p.until("the agent to see the job", func() bool { return p.Status().GuestRunning })

	// With the startd stopped, only the agent can freeze the job.
	p.signal(p.master, syscall.SIGSTOP, "condor_startd")
	p.comeBack()
	p.AwaitFrozen()
	before := p.used()
	p.signal(p.master, syscall.SIGCONT, "condor_startd")
	p.awaitJob(id, suspended)
	p.awaitSlots(withdrawn)
	// A stopped process is scheduled for some microseconds to take another SIGSTOP.
	if gained := p.used() - before; !p.GuestIs(true) || gained > time.Millisecond {
		t.Errorf("the job gained %v while the owner was present", gained)
	}

	p.leave()
	p.awaitJob(id, running)
	p.AwaitRunning()
	p.write("finish", "")
	p.awaitJob(id, "")
	if output, begun := p.read("job.out"), p.read("begun"); output != "42\n" || begun != "begun\n" {
		t.Errorf("the job printed %q, and noted %q", output, begun)
	}
}

func TestOnlyAJobThatWillEndInTimeStarts(t *testing.T) {
	t.Parallel()
	p := newPool(t, "START = TARGET.Unwelcome =!= true")
	p.agent()
	p.Await(lease.Lent)
	p.Sublet("back", "--in", "30m")
	p.awaitSlots("SubletEndInSight && SubletFreeUntil - time() > 1200 && SubletFreeUntil - time() <= 1800")
	long, unwelcome := p.submit("+SubletSeconds = 7200"), p.submit("+Unwelcome = true")
	short, unstated := p.submit("+SubletSeconds = 600"), p.submit()
	p.awaitJob(short, running)
	p.awaitJob(unstated, running)
	p.awaitRefusal(long)
	p.awaitRefusal(unwelcome)

	p.Sublet("back", "--in", "3h")
	p.awaitJob(long, running)
}

func TestAMatchMadeBeforeTheReturnIsRefused(t *testing.T) {
	t.Parallel()
	p := newPool(t)
	p.agent()
	p.awaitSlots(`SubletLent && State == "Unclaimed"`)
	// The startd now reports elsewhere, so the negotiator goes on matching its last ad.
	p.write("config.d/95-stale.conf", "STARTD.COLLECTOR_HOST = 127.0.0.1:19599\n")
	p.signal(p.master, syscall.SIGHUP, "condor_startd")
	p.until("the startd to turn away", func() bool {
		return p.run("condor_config_val", "-startd", "COLLECTOR_HOST") == "127.0.0.1:19599"
	})
	p.comeBack()
	p.until("the startd to hear of it", func() bool { return strings.Contains(p.read("log/StartLog"), "Unclaimed -> Owner") })
	id := p.submit()
	p.until("a claim to be refused", func() bool { return strings.Contains(p.read("log/SchedLog"), "Request was NOT accepted") })
	if state := p.jobState(id); state != idle || p.read("begun") != "" {
		t.Errorf("the job is in state %s, and noted %q", state, p.read("begun"))
	}
}

func TestAJobFrozenTooLongGoesBackToTheQueue(t *testing.T) {
	t.Parallel()
	for name, slots := range map[string]string{
		"dynamic": "", "only": "NUM_CPUS = 1\nuse FEATURE : StaticSlots",
		"with a log for each job": "STARTER_LOG_NAME_APPEND = JobId",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPool(t, slots, "MAXJOBRETIREMENTTIME = 86400", "WANT_HOLD = true")
			p.agent("--evict-after", "1s")
			id := p.submit()
			p.awaitJob(id, running)
			p.AwaitRunning()
			p.comeBack()
			p.awaitJob(id, idle)
			testenv.Eventually(t, "the job's processes to go", func() bool { return len(p.GuestPIDs()) == 0 })

			p.leave()
			p.AwaitRunning()
			p.write("finish", "")
			p.awaitJob(id, "")
			if begun := strings.Count(p.read("begun"), "\n"); begun != 2 || p.read("job.out") != "42\n" {
				t.Errorf("the job began %d times, and printed %q", begun, p.read("job.out"))
			}
		})
	}
}

// BenchmarkReturn times from an input until the job's last process has stopped.
func BenchmarkReturn(b *testing.B) {
	p, _, _ := working(b)
	var times []time.Duration
	for b.Loop() {
		p.leave()
		p.AwaitRunning()
		// Each input falls at another point of the sensor's cycle.
		time.Sleep(300*time.Millisecond + time.Duration(len(times))*7*time.Millisecond)
		awake, began := p.GuestPIDs(), time.Now()
		p.Press()
		for len(awake) > 0 && time.Since(began) < testenv.Patience {
			time.Sleep(200 * time.Microsecond)
			awake = slices.DeleteFunc(awake, desk.Frozen)
		}
		times = append(times, time.Since(began))
		before := p.used()
		p.awaitSlots(withdrawn)
		if gained := p.used() - before; gained > time.Millisecond {
			b.Fatalf("the job gained %v after it had stopped", gained)
		}
	}
	slices.Sort(times)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(slices.Max(times).Seconds()*1000, "worst-ms")
	b.ReportMetric(slices.Max(times).Seconds()/0.25, "worst/limit")
}
