//go:build linux

// Package hooks tests the built program with a site's own programs.
package hooks

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"sublet/internal/model/lease"
	"sublet/test/desk"
	"sublet/test/testenv"
)

func TestMain(m *testing.M) { desk.Main(m) }

// site is a desk whose PATH is one folder, so that a hook never finds the real
// systemctl or kubectl.
type site struct{ *desk.Desk }

func newSite(tb testing.TB) site {
	s := site{desk.New(tb)}
	s.Env = append(s.Env, "PATH="+s.Dir+"/bin")
	s.Must(os.Mkdir(s.Dir+"/bin", 0o755), os.Mkdir(s.Dir+"/sublet", 0o755), os.Symlink(desk.Binary, s.Dir+"/bin/sublet"))
	for _, name := range []string{"sh", "sleep", "setsid", "mkdir", "sed", "curl"} {
		if path, err := exec.LookPath(name); err == nil {
			s.Must(os.Symlink(path, s.Dir+"/bin/"+name))
		}
	}
	return s
}

func (s site) program(name, script string) {
	s.Must(os.WriteFile(s.Dir+"/bin/"+name, []byte("#!/bin/sh\ncd \"$DESK\"\n"+script+"\n"), 0o755))
}

func (s site) read(name string) string {
	text, _ := os.ReadFile(s.Dir + "/" + name)
	return strings.TrimSpace(string(text))
}

// awaitCalls waits until the file "calls" ends with those lines.
func (s site) awaitCalls(lines ...string) {
	s.Helper()
	want := strings.Join(lines, "\n")
	defer func() {
		if s.Failed() {
			s.Logf("the calls were:\n%s", s.read("calls"))
		}
	}()
	testenv.Eventually(s, "the calls "+want, func() bool { return strings.HasSuffix(s.read("calls"), want) })
}

// agent uses one program for both hooks. It logs its event, and then runs the script.
func (s site) agent(script string, flags ...string) *desk.Process {
	s.program("hook", "echo $SUBLET_LEASE_EVENT >> calls\n"+script)
	return s.Start(append([]string{"agent", "--engine", "hooks", "--lend-hook", "hook", "--reclaim-hook", "hook"}, flags...)...)
}

// startJobs starts a daemon whose one job is the Stubborn guest.
func (s site) startJobs() (flag string, daemon int) {
	process := s.Launch(s.Command("sh", append([]string{"-c", `"$@" & exec sleep 600`, "sh"}, desk.Stubborn...)...))
	s.Must(os.WriteFile(s.Dir+"/daemon.pid", fmt.Appendln(nil, process.Process.Pid), 0o644))
	s.AwaitRunning()
	return "--hook-jobs=children:" + s.Dir + "/daemon.pid", process.Process.Pid
}

func TestJobsAreFrozenBeforeTheHookAndEvictedLater(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	jobs, daemon := s.startJobs()
	s.agent(`[ $SUBLET_LEASE_EVENT = lend ] || until [ -e answer ]; do sleep 0.1; done`, jobs, "--evict-after", "8s")
	s.awaitCalls("lend")
	testenv.Eventually(t, "status to show the job", func() bool { return s.Status().GuestRunning })
	s.Press()
	s.AwaitFrozen()
	s.awaitCalls("lend", "reclaim")
	if desk.Frozen(daemon) {
		t.Error("the daemon is frozen")
	}
	s.Must(os.WriteFile(s.Dir+"/answer", nil, 0o644))
	s.Sublet("away")
	s.AwaitRunning()
	s.Sublet("pause")
	testenv.Eventually(t, "the eviction", func() bool { return len(s.GuestPIDs()) == 0 })
	s.awaitCalls("lend", "reclaim", "lend", "reclaim")
}

func TestAHookSeesTheLeaseAndMayCallSublet(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.program("renew", `sublet status --json > status && printf '%s|' "$@" $SUBLET_LEASE_FREE_SECONDS > renewed`)
	s.Env = append(s.Env, `SUBLET_RENEW_HOOK=["renew", "a, b", "$HOME; *"]`)
	s.agent("")
	s.awaitCalls("lend")
	s.Sublet("back", "--in", "30m")
	var seconds int
	testenv.Eventually(t, "the renew hook to be given its arguments and the return", func() bool {
		_, _ = fmt.Sscanf(s.read("renewed"), "a, b|$HOME; *|%d|", &seconds)
		return seconds > 20*60 && seconds <= 30*60
	})
	if calls := s.read("calls"); strings.Count(calls, "lend") != 1 {
		t.Errorf("the calls were %q", calls)
	}
}

func TestAFailedHookIsShownAndRunAgain(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.agent(`[ $SUBLET_LEASE_EVENT = lend ] || [ -e up ] || { echo the farm is down >&2; exit 1; }`)
	s.awaitCalls("lend")
	s.Press()
	s.Await(lease.Present)
	s.awaitCalls("reclaim", "reclaim")
	s.Expect(s.Status().EngineError, "the reclaim hook: hook: the farm is down")
	s.Must(os.WriteFile(s.Dir+"/up", nil, 0o644))
	testenv.Eventually(t, "agreement", func() bool { return s.Status().EngineError == "" })
}

func TestTheKeeperEndsADeadAgentsHookAndReclaims(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			agent := s.agent(`[ $SUBLET_LEASE_EVENT != lend ] || { echo $$ > pids; exec sleep 600; }`)
			testenv.Eventually(t, "the lend hook", func() bool { return len(s.GuestPIDs()) == 1 })
			agent.Signal(signal)
			s.awaitCalls("lend", "reclaim")
			testenv.Eventually(t, "the lend hook's end", func() bool { return len(s.GuestPIDs()) == 0 })
		})
	}
}

func TestBadFlagsAreWrongUsage(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for flag, want := range map[string]string{
		"--reclaim-hook=[]":                              "needs --reclaim-hook",
		"--reclaim-hook=kubectl cordon desk1":            "no shell reads a hook",
		"--reclaim-hook=[kubectl]":                       "is not a list of strings",
		"--reclaim-hook=":                                "name is empty",
		"--hook-timeout=0":                               "at most 20s",
		"--hook-jobs=render":                             "write user:NAME",
		"--hook-jobs=cgroup:user.slice":                  "holds more than the site's jobs",
		"--hook-jobs=user:" + strconv.Itoa(os.Geteuid()): "an account of their own",
		"--evict-hook=true":                              "need --hook-jobs",
	} {
		cmd := s.Command(desk.Binary, "doctor", "--engine=hooks", "--lend-hook=true", flag)
		cmd.Env = append(cmd.Env, "SUBLET_RECLAIM_HOOK=true")
		output, _ := cmd.CombinedOutput()
		s.Expect(string(output), want)
		if cmd.ProcessState.ExitCode() != 2 {
			t.Errorf("%s: %v", flag, cmd.ProcessState)
		}
	}
}

// BenchmarkFreeze times an input until every process of a job is frozen.
func BenchmarkFreeze(b *testing.B) {
	s := newSite(b)
	jobs, _ := s.startJobs()
	s.agent("", jobs)
	var worst time.Duration
	for b.Loop() {
		s.awaitCalls("lend")
		s.AwaitRunning()
		time.Sleep(1100 * time.Millisecond)
		began := time.Now()
		s.Press()
		s.AwaitFrozen()
		worst = max(worst, time.Since(began))
		s.awaitCalls("reclaim")
		s.Sublet("away")
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(worst.Seconds()*1000, "worst-ms")
	b.ReportMetric(worst.Seconds()/0.250, "worst/limit")
}

func TestAnEvictedJobIsAskedToExitFirstAndThatIsSaid(t *testing.T) {
	t.Parallel()
	for way, evict := range map[string]func(site, *desk.Process){
		"frozen too long": func(s site, agent *desk.Process) {
			s.Sublet("pause")
			agent.AwaitPrinted("is evicted: it gets SIGTERM")
		},
		"at removal": func(s site, _ *desk.Process) {
			s.Expect(s.Sublet("retire", "--keep-closed"), "Evicted job", "stays closed")
		},
	} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.program("job", `trap 'echo saved > checkpoint; exit' TERM; echo > started; while :; do sleep 0.1; done`)
			s.Must(syscall.Mkfifo(s.Dir+"/gate", 0o600))
			daemon := s.Launch(s.Command("sh", "-c", "read go < gate; job & exec sleep 600"))
			s.Must(os.WriteFile(s.Dir+"/daemon.pid", fmt.Appendln(nil, daemon.Process.Pid), 0o644))
			evictAfter := map[string]string{"frozen too long": "1s", "at removal": "1h"}[way]
			agent := s.agent("", "--hook-jobs=children:"+s.Dir+"/daemon.pid", "--evict-after", evictAfter)
			s.awaitCalls("lend")
			s.Must(os.WriteFile(s.Dir+"/gate", []byte("\n"), 0o600))
			testenv.Eventually(t, "the job to run", func() bool {
				_, err := os.Stat(s.Dir + "/started")
				return err == nil && s.Status().GuestRunning
			})
			evict(s, agent)
			testenv.Eventually(t, "the job to save its work", func() bool { return s.read("checkpoint") == "saved" })
			s.awaitCalls("reclaim")
		})
	}
}

func TestRemovalKillsWhatIgnoresTheRequestToExit(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	jobs, _ := s.startJobs()
	s.agent("", jobs)
	s.awaitCalls("lend")
	s.Expect(s.Sublet("retire", "--keep-closed"), "Evicted job")
	testenv.Eventually(t, "the job's processes to end", func() bool { return len(s.GuestPIDs()) == 0 })
}
