// Package queue tests the queue's commands through the built program, and compares them
// with pueue and task-spooler.
package queue

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"sublet/test/desk"
	"sublet/test/testenv"
)

func TestMain(m *testing.M) { desk.MainIsolated(m) }

// student is a desk whose commands are an ordinary user's.
type student struct{ *desk.Desk }

func newStudent(tb testing.TB, variables ...string) student {
	s := student{desk.New(tb)}
	s.Env = append(s.Env, variables...)
	if os.Geteuid() == 0 {
		const nobody = 65534
		s.User = &syscall.Credential{Uid: nobody, Gid: nobody}
		s.Must(os.Chmod(filepath.Dir(desk.Binary), 0o755), os.Chown(s.Dir, nobody, nobody), os.Chown(s.Keep, nobody, nobody))
	}
	tb.Cleanup(func() {
		if tb.Failed() {
			jobs, _ := s.Command(desk.Binary, "queue").CombinedOutput()
			tb.Logf("the queue:\n%s\nthe agent's log:\n%s", jobs, s.read("state/agent.log"))
		}
	})
	return s
}

// result is how a command ended.
type result struct {
	stdout, stderr string
	status         int
}

func finish(cmd *exec.Cmd) result {
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		return result{stderr: err.Error(), status: -1}
	}
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// exits runs a command that must end with the status, within the tests' patience.
func (s student) exits(status int, args ...string) result {
	s.Helper()
	r := finish(s.Command("timeout", slices.Concat([]string{strconv.Itoa(int(testenv.Patience.Seconds())), desk.Binary}, args)...))
	if r.status != status {
		s.Fatalf("sublet %q ended with %d, want %d:\n%s%s", args, r.status, status, r.stdout, r.stderr)
	}
	return r
}

// submit queues a shell command, and returns its id.
func (s student) submit(script string, flags ...string) string {
	s.Helper()
	return strings.TrimSuffix(s.Sublet(slices.Concat([]string{"submit"}, flags, []string{"--", "sh", "-c", script})...), "\n")
}

// job has the keys that scripts rely on, as they spell them.
type job struct {
	ID         json.Number `json:"id"`
	State      string      `json:"state"`
	Command    []string    `json:"command"`
	ExitStatus *int        `json:"exit_status"`
	Attempts   int         `json:"attempts"`
	Ran        float64     `json:"ran_s"`
}

func (j job) endedAs(state string, status int) bool {
	return j.State == state && j.ExitStatus != nil && *j.ExitStatus == status
}

func (s student) jobs() []job {
	s.Helper()
	var queue struct {
		Jobs []job `json:"jobs"`
	}
	s.Must(json.Unmarshal([]byte(s.Sublet("queue", "--json")), &queue))
	return queue.Jobs
}

func (s student) job(id string) job {
	s.Helper()
	jobs := s.jobs()
	i := slices.IndexFunc(jobs, func(j job) bool { return j.ID.String() == id })
	if i < 0 {
		s.Fatalf("there is no job %q among %+v", id, jobs)
	}
	return jobs[i]
}

func (s student) awaitState(id, state string) {
	s.Helper()
	testenv.Eventually(s, "job "+id+" to be "+state, func() bool { return s.job(id).State == state })
}

func (s student) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(s.Dir, name))
	return string(text)
}

func (s student) write(name, text string) {
	s.Must(os.WriteFile(filepath.Join(s.Dir, name), []byte(text), 0o644))
}

// killAgent is kill -9.
func (s student) killAgent() {
	s.Helper()
	pid := s.Status().AgentPID
	if pid == 0 {
		s.Fatal("no agent is running")
	}
	s.Must(syscall.Kill(pid, syscall.SIGKILL))
	testenv.Eventually(s, "the agent to be gone", func() bool { return s.Status().AgentPID != pid })
}

// processes returns the command lines of the living processes that the desk's commands started.
func (s student) processes() (lines []string) {
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		environment, _ := os.ReadFile(dir + "/environ")
		if line, _ := os.ReadFile(dir + "/cmdline"); strings.Contains(string(environment), "DESK="+s.Dir+"\x00") {
			lines = append(lines, strings.ReplaceAll(string(line), "\x00", " "))
		}
	}
	return lines
}

// gate is the start of a job that goes on only once the desk has the file "go".
const gate = `until [ -e "$DESK/go" ]; do sleep 0.05; done; `
