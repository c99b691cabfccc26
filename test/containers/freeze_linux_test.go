//go:build vm

package containers

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"sublet/internal/host/proc"
	"sublet/internal/model/lease"
	"sublet/test/desk"
)

// job writes a script, and returns the arguments that run it.
func (m *machine) job(script string, flags ...string) []string {
	m.Must(os.WriteFile(m.Dir+"/job", []byte("#!/bin/sh -e\n"+script+"\n"), 0o755))
	return desk.Run([]string{"./job"}, flags...)
}

func (m *machine) expectLowest(name string) {
	m.Helper()
	if score := proc.Value(proc.Of(m.pid(name)).Path("oom_score_adj")); score != "1000" {
		m.Errorf("%s has an oom_score_adj of %s, want 1000", name, score)
	}
	if m.client == "docker" || !m.noCgroup {
		m.await(name+" to have the least weight", func() bool { return m.cgroupFile(name, "cpu.weight") == "1" })
	}
}

func TestVMAScriptsContainersFreezeThawAndEndWithIt(t *testing.T) {
	each(t, setups, func(m *machine) {
		args := m.job(m.run("detached", "-d", ticking)+"\n"+m.run("attached", "", ticking), "--grace", "2s")
		run := m.Start(args...)
		m.awaitTicks("detached", "attached")
		m.expectLowest("detached")

		m.Press()
		m.await("the freeze", func() bool { return desk.Frozen(m.pid("attached")) })
		m.shell(m.run("owners", "-d", ticking))
		m.expectFrozen("detached", "attached")
		m.Leave()
		m.awaitTicks("detached", "attached", "owners")

		run.Kill()
		m.expectFrozen("detached", "attached")
		run = m.Start(args...)
		m.awaitTicks("detached", "attached")

		run.Signal(syscall.SIGTERM)
		m.exitStatus(run)
		if m.pid("detached") != 0 || m.pid("attached") != 0 {
			m.Error("a container outlived its job")
		}
		m.awaitTicks("owners")
		m.await("the job's containers to be removed", func() bool {
			return m.shell(m.client+" ps -a --format {{.Names}}") == "owners\n"
		})
		if score := proc.Value(proc.Of(m.pid("owners")).Path("oom_score_adj")); score == "1000" {
			m.Error("the owner's container is the first to be killed")
		}
	})
}

func TestVMAClientKeepsItsStreamsAndStatusThroughAFreeze(t *testing.T) {
	each(t, []setup{docker, podman}, func(m *machine) {
		command := m.run("attached", "-i", ticking+`; cat; echo complaint >&2; exit 7`)
		cmd := m.Command("sh", "-c", "echo greeting | "+desk.Binary+" run -- "+command+" >out 2>err")
		run := m.Launch(cmd)
		m.awaitTicks("attached")
		m.Press()
		m.await("the freeze", func() bool { return desk.Frozen(m.pid("attached")) })
		m.Must(os.WriteFile(m.Dir+"/stop", nil, 0o644))
		m.Leave()
		if status := m.exitStatus(run); status != 7 {
			m.Errorf("the status is %d, want 7", status)
		}
		m.Expect(m.shell("cat out"), "greeting")
		m.Expect(m.shell("cat err"), "complaint")
	})
}

// The job also starts a container that the owner made, which stays the owner's.
func TestVMAJobLastsAsLongAsItsDetachedContainer(t *testing.T) {
	each(t, []setup{docker, podman}, func(m *machine) {
		m.shell(strings.Replace(m.run("owners", "", "while :; do echo >>$0; sleep 0.3; done"), " run ", " create ", 1))
		run := m.Start(m.job(m.client + " start owners\n" + m.run("detached", "-d", ticking+"; echo >finished") + "\necho >left")...)
		m.await("the script's end", func() bool { return m.ticks("left") > 0 })
		m.awaitTicks("detached", "detached", "detached", "detached")
		m.Press()
		m.expectFrozen("detached")
		m.Must(os.WriteFile(m.Dir+"/stop", nil, 0o644))
		m.Leave()
		if status := m.exitStatus(run); status != 0 || m.ticks("finished") == 0 {
			m.Errorf("the status is %d, and the container finished %d times", status, m.ticks("finished"))
		}
		m.awaitTicks("owners")
	})
}

func TestVMAQueuedJobsContainerOutlivesItsKeeperAndEndsWhenCancelled(t *testing.T) {
	each(t, []setup{docker, podman}, func(m *machine) {
		m.shell(m.run("owners", "-d", ticking))
		m.Start("agent")
		m.await("the agent", func() bool { return m.Status().AgentRunning })
		id := strings.TrimSpace(m.Sublet("submit", "--", "sh", "-c", m.run("detached", "-d", ticking)+"; echo >left"))
		m.await("the script's end", func() bool { return m.ticks("left") > 0 })
		m.awaitTicks("detached")
		m.killKeeper()
		m.Press()
		m.expectFrozen("detached")
		m.Leave()
		m.awaitTicks("detached")
		m.Press()
		m.expectFrozen("detached")
		m.Sublet("cancel", id)
		m.await("the container to end", func() bool { return m.pid("detached") == 0 })
		m.awaitTicks("owners")
	})
}

func (m *machine) killKeeper() {
	all, err := proc.List()
	m.Must(err)
	for _, keeper := range all.Named("guest-keeper") {
		if keeper.Getenv("DESK") == m.Dir {
			m.Must(syscall.Kill(keeper.PID, syscall.SIGKILL))
			return
		}
	}
	m.Fatal("there is no keeper")
}

// The same work in a container of the owner's shows that the limit can be passed.
func TestVMAJobsContainerIsNotTheOwnersLoad(t *testing.T) {
	each(t, []setup{docker}, func(m *machine) {
		const busy = `echo >>$0; while :; do :; done`
		m.Start(m.job(m.run("attached", "--user 1000", busy), "--max-load", "0.25")...)
		m.await("the start", func() bool { return m.ticks("attached") > 0 })
		for began := time.Now(); time.Since(began) < 75*time.Second; time.Sleep(time.Second) {
			if desk.Frozen(m.pid("attached")) {
				m.Fatalf("the job's own container ended the lease: %s", m.Status().Reason)
			}
		}
		m.shell(m.run("owners", "-d --user 1000", busy))
		m.await("the owner's load to end the lease", func() bool { return desk.Frozen(m.pid("attached")) })
		if status := m.Status(); status.State == lease.Lent {
			m.Errorf("the machine is still lent: %s", status.Reason)
		}
	})
}

func TestVMAContainerCountsAgainstItsJobsMemory(t *testing.T) {
	each(t, []setup{docker, podman}, func(m *machine) {
		const hungry = `echo >>$0; held=$(busybox yes | busybox head -c 150000000); ` + ticking
		run := m.Start(m.job(m.run("attached", "", hungry), "--guest-memory", "100M")...)
		m.await("the start", func() bool { return m.ticks("attached") > 0 })
		m.await("the freeze", func() bool { return desk.Frozen(m.pid("attached")) })
		run.AwaitPrinted("limit")
	})
}
