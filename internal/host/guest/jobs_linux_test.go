package guest

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"sublet/internal/host/keeper"
)

// newJobs makes a fixture for each id, all with one state folder.
func newJobs(t *testing.T, script string, ids ...string) []*fixture {
	t.Helper()
	var jobs []*fixture
	for _, id := range ids {
		r := newFixture(t, script)
		jobs = append(jobs, r)
		r.spec.ID, r.spec.StateDir = id, jobs[0].spec.StateDir
	}
	return jobs
}

// startJobs runs the jobs under one guest, until each has printed "ready".
func startJobs(t *testing.T, jobs []*fixture) *Guest {
	t.Helper()
	g := jobs[0].open()
	for _, r := range jobs[1:] {
		_, err := g.Add(r.spec)
		must(t, err)
	}
	must(t, g.Run(AllMemory()))
	for _, r := range jobs {
		r.awaitOutput("ready")
	}
	return g
}

func TestJobsHaveTheirOwnFolderEnvironmentAndOutput(t *testing.T) {
	jobs := newJobs(t, "", "", "a", "b")
	for i, r := range jobs {
		dir, err := filepath.EvalSymlinks(t.TempDir())
		must(t, err)
		must(t, os.Mkdir(dir+"/bin", 0o700))
		// A child forked while the file is open for writing would make it busy.
		syscall.ForkLock.RLock()
		err = os.WriteFile(dir+"/bin/work", []byte("#!/bin/sh\necho \"$(pwd -P) $NAME ${HOME-homeless} ready\"\n"), 0o700)
		syscall.ForkLock.RUnlock()
		must(t, err)
		r.spec.Command = []string{[]string{"work", "bin/work", dir + "/bin/work"}[i]}
		r.spec.Dir, r.spec.Env = dir, []string{r.mark, "PATH=/none:bin", "NAME=\xff" + r.spec.ID}
	}
	g := startJobs(t, jobs)
	ended := map[string]int{}
	for _, r := range jobs {
		if want := r.spec.Dir + " \xff" + r.spec.ID + " homeless ready\n"; r.output() != want {
			t.Errorf("output %q, want %q", r.output(), want)
		}
		e := r.await(g, Exited)
		ended[e.Job] = e.Status
	}
	if !maps.Equal(ended, map[string]int{"": 0, "a": 0, "b": 0}) {
		t.Errorf("the statuses are %v", ended)
	}
}

func TestJobsAreFrozenAndThawedTogether(t *testing.T) {
	jobs := newJobs(t, family, "a", "b", "c")
	g := startJobs(t, jobs)
	must(t, g.Reclaim())
	if g.Running() {
		t.Error("Running after Reclaim")
	}
	for _, r := range jobs {
		r.awaitFrozen()
		if pid := r.pids()[0]; !g.Owns(pid) || g.Job("a").Owns(pid) != (r.spec.ID == "a") {
			t.Errorf("process %d of job %s has the wrong owner", pid, r.spec.ID)
		}
	}
	must(t, g.Run(SpareMemory()))
	for _, r := range jobs {
		r.awaitThawed()
	}
}

func TestJobsGoOnWhenOneEnds(t *testing.T) {
	jobs := newJobs(t, `trap 'exit 3' USR1; sleep 1000 & echo ready; wait`, "exits", "stopped", "lost", "stays")
	g := startJobs(t, jobs)
	if g.Remove("exits") == nil {
		t.Error("a running job was removed")
	}
	must(t, g.Job("exits").Signal(syscall.SIGUSR1))
	if e := jobs[0].await(g, Exited); e.Job != "exits" || e.Status != 3 {
		t.Errorf("got %+v", e)
	}
	g.Job("stopped").Stop(syscall.SIGTERM)
	if e := jobs[1].await(g, Exited); e.Job != "stopped" || e.Status != 143 {
		t.Errorf("got %+v", e)
	}
	killUnrecorded(t, g.Job("lost"))
	if e := jobs[2].await(g, Lost); e.Job != "lost" {
		t.Errorf("got %+v", e)
	}
	jobs[2].awaitFrozen()
	jobs[3].awaitThawed()

	keeper := g.Job("exits").keeperPID()
	must(t, g.Remove("exits"))
	awaitGone(t, keeper)
	if _, err := os.Stat(g.folder("exits")); err == nil || g.Job("exits") != nil || len(g.Jobs()) != 3 || !g.Running() {
		t.Errorf("after Remove, %d jobs, running %v, and the folder: %v", len(g.Jobs()), g.Running(), err)
	}
}

func TestJobsAreAllAdoptedAfterTheAgentDies(t *testing.T) {
	r := newFixture(t, "")
	var scripts []string
	for i := range 3 {
		scripts = append(scripts, fmt.Sprintf(`exec env '%s' sh -c 'trap "exit %d" USR1; sleep 1000 & echo ready; wait'`, r.mark, 10+i))
	}
	agent := exec.Command(r.binary, append([]string{playFlag, "supervisor", r.spec.StateDir}, scripts...)...)
	agent.Stdout, agent.Stderr = r.spec.Stdout, r.spec.Stderr
	must(t, agent.Start())
	t.Cleanup(func() { _ = agent.Process.Kill() })
	r.awaitOutput("ready\nready\nready\n")
	if _, err := Adopt(r.spec.StateDir); !errors.Is(err, keeper.ErrBusy) {
		t.Errorf("while the agent lives: %v", err)
	}
	must(t, agent.Process.Kill())
	_ = agent.Wait()
	r.awaitFrozen()

	g, err := Adopt(r.spec.StateDir)
	must(t, err)
	defer g.Close()
	if len(g.Jobs()) != 3 || g.Running() {
		t.Fatalf("%d jobs, running %v", len(g.Jobs()), g.Running())
	}
	for i, j := range g.Jobs() {
		if j.ID() != strconv.Itoa(i) || !j.Adopted() || j.Command()[2] != scripts[i] {
			t.Errorf("job %d is %q, %q", i, j.ID(), j.Command())
		}
	}
	must(t, errors.Join(g.Run(AllMemory()), g.Signal(syscall.SIGUSR1)))
	ended := map[string]int{}
	for range scripts {
		e := r.await(g, Exited)
		ended[e.Job] = e.Status
	}
	if !maps.Equal(ended, map[string]int{"0": 10, "1": 11, "2": 12}) {
		t.Errorf("the statuses are %v", ended)
	}
	must(t, errors.Join(g.Remove("0"), g.Remove("1"), g.Remove("2"), g.Close()))
	if _, err := Adopt(r.spec.StateDir); !errors.Is(err, ErrNone) {
		t.Errorf("after the statuses were taken: %v", err)
	}
}

func TestJobsNeedAnIDOfTheirOwnAndAFolder(t *testing.T) {
	r := newJobs(t, "", "a")[0]
	g := r.open()
	for _, spec := range []Spec{{ID: "a"}, {ID: "."}, {ID: ".."}, {ID: "b/c"}, {ID: "/"}, {ID: "b", Dir: r.spec.Stdout.Name()}} {
		spec.Command = []string{"true"}
		if _, err := g.Add(spec); err == nil {
			t.Errorf("%+v was added", spec)
		}
	}
}

func TestJobsThatAreAdoptedRestartWithTheStreamsThatTheyAreGiven(t *testing.T) {
	jobs := newJobs(t, `echo ready; exec sleep 1000`, "a", "b")
	jobs[0].spec.OnReclaim = Terminate
	must(t, startJobs(t, jobs[:1]).Close())
	g := jobs[1].open()
	adopted := g.Job("a")
	adopted.Redirect(nil, jobs[1].spec.Stdout, nil)
	must(t, errors.Join(adopted.Reclaim(), adopted.Run(AllMemory())))
	jobs[1].awaitOutput("ready")
	if jobs[0].output() != "ready\n" || g.Job("b").Running() {
		t.Errorf("the old stream has %q, and the other job is running: %v", jobs[0].output(), g.Job("b").Running())
	}
}

func TestReleaseAddsUpAllJobs(t *testing.T) {
	g := startJobs(t, newJobs(t, `"$SELF" --play hog 32 | sed -u s/full/ready/`, "a", "b"))
	must(t, g.Reclaim())
	freed, err := g.Release(t.Context())
	if whyNoPageOut() == "" {
		if err != nil || freed < 56<<20 {
			t.Errorf("freed %d: %v", freed, err)
		}
	} else if kept, ok := errors.AsType[*KeptError](err); !ok || kept.Bytes < 64<<20 {
		t.Errorf("freed %d: %v", freed, err)
	}
}
