//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"sublet/internal/host/proc"
	"sublet/internal/model/lease"
	"sublet/test/desk"
	"sublet/test/testenv"
)

// asEachUser runs a test as this user and, if that is root, as an ordinary one too.
func asEachUser(t *testing.T, test func(*desk.Desk)) {
	t.Parallel()
	for _, uid := range slices.Compact([]int{os.Geteuid(), ordinaryUser()}) {
		t.Run("user "+strconv.Itoa(uid), func(t *testing.T) {
			t.Parallel()
			d := desk.New(t)
			if uid != os.Geteuid() {
				d.User = &syscall.Credential{Uid: uint32(uid), Gid: uint32(uid)}
				d.Must(os.Chmod(filepath.Dir(desk.Binary), 0o755), os.Chown(d.Dir, uid, uid), os.Chown(d.Keep, uid, uid))
			}
			test(d)
		})
	}
}

func ordinaryUser() int {
	if os.Geteuid() == 0 {
		return 65534
	}
	return os.Geteuid()
}

// awaitFirst waits for the job's one known process to be frozen, or to run, and returns it.
func awaitFirst(d *desk.Desk, frozen bool) (pid int) {
	d.Helper()
	testenv.Eventually(d, "the job's being frozen to be "+strconv.FormatBool(frozen), func() bool {
		pids := d.GuestPIDs()
		if len(pids) != 1 {
			return false
		}
		pid = pids[0]
		return desk.Frozen(pid) == frozen
	})
	return pid
}

// comeAndGo is a return of the owner's, during which the job must be frozen.
func comeAndGo(d *desk.Desk) {
	d.Helper()
	awaitFirst(d, false)
	d.Press()
	d.Await(lease.Present)
	awaitFirst(d, true)
	d.Leave()
	d.Await(lease.Lent)
	awaitFirst(d, false)
}

func TestAScriptWithJobControlSkipsNoStep(t *testing.T) {
	asEachUser(t, func(d *desk.Desk) {
		run := d.Start("run", "bash", "-c", "set -m; sh -c '"+patient+"'; echo next step")
		for range 3 {
			comeAndGo(d)
		}
		letGo(d)
		if status, log := run.ExitStatus(), d.Sublet("logs", "1"); status != 0 {
			d.Errorf("status %d, with the log %q", status, log)
		}
		d.Expect(run.Printed(), "after\ncomplaint\nnext step\n")
	})
}

func TestWorkLeftInTheBackgroundIsPartOfTheJob(t *testing.T) {
	testenv.Need(t, "ssh-agent")
	asEachUser(t, func(d *desk.Desk) {
		d.Start("agent")
		d.Await(lease.Lent)
		d.Sublet("submit", "--", "sh", "-c", "ssh-agent -a agent.sock >/dev/null; nohup sh -c '"+patient+"' &")
		comeAndGo(d)
		awaitJob(d, 1, "running")
		letGo(d)
		awaitJob(d, 1, "done")
		d.Expect(d.Sublet("logs", "1"), "before\nafter\n")
	})
}

func TestAJobOutlivesItsKeeperAndItsAgent(t *testing.T) {
	asEachUser(t, func(d *desk.Desk) {
		killKeeper := func() {
			all, err := proc.List()
			d.Must(err)
			keepers := slices.DeleteFunc(all.Named("guest-keeper"), func(p proc.Process) bool { return p.Getenv("DESK") != d.Dir })
			if len(keepers) != 1 {
				d.Fatalf("the keepers are %v", keepers)
			}
			d.Must(syscall.Kill(keepers[0].PID, syscall.SIGKILL))
			testenv.Eventually(d, "the keeper to die", func() bool { return proc.Of(keepers[0].PID).Args() == nil })
		}
		command := desk.Run([]string{"sh", "-c", patient + "; exit 7"})
		run := d.Start(command...)
		first := awaitFirst(d, false)
		killKeeper()
		comeAndGo(d)

		run.Kill()
		awaitFirst(d, true)
		killKeeper()
		run = d.Start(command...)
		comeAndGo(d)
		letGo(d)
		status := run.ExitStatus()
		starts, err := os.ReadFile(d.Dir + "/pids")
		d.Must(err)
		// Yama keeps the status from a user before Linux 6.15.
		lost := status == 125 && proc.Number(proc.Value("/proc/sys/kernel/yama/ptrace_scope")) > 0
		if status != 7 && !lost || strings.TrimSpace(string(starts)) != strconv.Itoa(first) {
			d.Errorf("status %d, after starting as %q:\n%s", status, starts, run.Printed())
		}
	})
}

func TestARunOverItsMemoryIsToldARemedyThatLosesNothing(t *testing.T) {
	if os.Getenv("SUBLET_VM") != "" {
		t.Skip("here the kernel holds a job to its limit by swapping")
	}
	asEachUser(t, func(d *desk.Desk) {
		run := d.Start("run", "--guest-memory", "8M", "sh", "-c", `big=$(head -c 20000000 /dev/zero | tr '\0' x); `+patient)
		run.AwaitPrinted("sublet limit ")
		letGo(d)
		d.Sublet("limit", "1", "--memory", "200M")
		if status, job := run.ExitStatus(), awaitJob(d, 1, "done"); status != 0 || job.Attempts != 1 {
			d.Errorf("status %d, and %+v", status, job)
		}
	})
}
