package queue

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"sublet/test/desk"
	"sublet/test/testenv"
)

func TestAJobRunsInItsFolderWithItsEnvironmentAndArguments(t *testing.T) {
	t.Parallel()
	s := newStudent(t)
	s.submit("true")
	submit := s.Command(desk.Binary, "submit", "--name", "first", "sh", "-c", `pwd; echo "$COLOUR" "$1" >&2; exit 3`, "sh", "a  $b;")
	submit.Dir, submit.Env = s.Keep, append(slices.Clone(s.Env), "COLOUR=green")
	if r := finish(submit); r.stdout != "2\n" || r.status != 0 {
		t.Fatalf("submit gave %+v", r)
	}
	s.exits(0, "wait", "1")
	s.Expect(s.exits(1, "wait").stderr, "first", "3")
	s.killAgent()
	if j := s.job("2"); !j.endedAs("failed", 3) || j.Attempts != 1 || len(j.Command) != 5 {
		t.Errorf("the job is %+v", j)
	}
	for _, args := range [][]string{{"logs", "2"}, {"logs"}, {"logs", "first"}, {"logs", "2", "--follow"}} {
		if got, want := s.exits(0, args...).stdout, s.Keep+"\ngreen a  $b;\n"; got != want {
			t.Errorf("%v printed %q, want %q", args, got, want)
		}
	}
	s.Expect(s.Sublet("queue"), "first", "failed", "status 3")
	s.Expect(s.Sublet("status"), "1 done", "1 failed", "first", "status 3")
	if s.Status().AgentRunning {
		t.Error("a look at the queue started an agent")
	}
}

func TestEachLineOfAListIsAShellCommand(t *testing.T) {
	t.Parallel()
	s := newStudent(t)
	s.write("list", "\ufeffecho one | tr o O\r\n\r\n# a comment\r\n  for i in {1..2}; do echo $i; done\r\n")
	if ids := s.Sublet("submit", "--file", "list"); ids != "1\n2\n" {
		t.Fatalf("the ids are %q", ids)
	}
	for i, args := range [][]string{{"submit", "--file", "-"}, {"submit"}} {
		piped := s.Command(desk.Binary, args...)
		piped.Stdin = strings.NewReader("echo piped")
		if r := finish(piped); r.stdout != fmt.Sprintln(3+i) {
			t.Fatalf("%v gave %+v", args, r)
		}
	}
	s.exits(0, "wait")
	for id, want := range map[string]string{"1": "One\n", "2": "1\n2\n", "3": "piped\n", "4": "piped\n"} {
		if got := s.Sublet("logs", id); got != want {
			t.Errorf("job %s printed %q, want %q", id, got, want)
		}
	}
}

func TestBadInputIsRefusedAndQueuesNothing(t *testing.T) {
	t.Parallel()
	s := newStudent(t)
	s.write("binary", "echo one\n\x7fELF\x00\x00\n")
	s.write("empty", "# nothing\n")
	for line, want := range map[string]string{
		"submit":                       "name the command",
		"submit --file binary":         "binary:2",
		"submit --file empty":          "no command",
		"submit --file missing":        "missing",
		"submit --file empty true":     "not both",
		"submit --cores -1 true":       "--cores",
		"submit --memory lots true":    "not a size",
		"submit --time 5 true":         "unit",
		"submit --after 7 true":        "7",
		"submit --name 12 true":        "number",
		"submit --gpus 64 true":        "GPU",
		"submit no-such-program-there": "no-such-program-there",
		"logs":                         "no job",
		"logs 7":                       "7",
		"wait 7":                       "7",
		"cancel 7":                     "7",
		"cancel 3-1":                   "3-1",
		"retry":                        "--failed",
		"limit 1":                      "--memory",
	} {
		if r := finish(s.Command(desk.Binary, strings.Fields(line)...)); r.status < 1 || r.stdout != "" || !strings.Contains(r.stderr, want) {
			t.Errorf("%s gave %+v, want an error with %q", line, r, want)
		}
	}
	s.exits(0, "wait")
	s.Expect(s.Sublet("queue", "--json"), `"jobs": []`)
	if s.Status().AgentRunning {
		t.Error("an agent was started for nothing")
	}
}

func TestJobsGoByPriorityAndWaitForThoseTheyComeAfter(t *testing.T) {
	t.Parallel()
	s := newStudent(t, "SUBLET_SLOTS=1")
	first := s.submit(gate + "echo first >> order")
	s.awaitState(first, "running")
	low := s.submit("echo low >> order")
	s.submit("echo after >> order", "--after", low, "--priority", "9")
	s.submit("echo high >> order", "--priority", "5")
	orphan := s.submit("echo never >> order", "--after", s.submit("exit 1"))
	s.write("go", "")
	s.exits(1, "wait")
	if got := s.read("order"); got != "first\nhigh\nlow\nafter\n" || s.job(orphan).Attempts != 0 {
		t.Errorf("they ran as %q", got)
	}
}

func TestAJobIsRetriedByItselfOrOnRequest(t *testing.T) {
	t.Parallel()
	s := newStudent(t)
	flaky := s.submit("echo try >> tries; [ $(wc -l < tries) = 3 ]", "--retries", "5")
	broken := s.submit("test -e mended")
	s.exits(0, "wait", flaky)
	s.exits(1, "wait", broken)
	s.killAgent()
	s.write("mended", "")
	s.Sublet("retry", "--failed")
	s.exits(0, "wait")
	if a, b := s.job(flaky), s.job(broken); !a.endedAs("done", 0) || a.Attempts != 3 || !b.endedAs("done", 0) || b.Attempts != 2 {
		t.Errorf("the jobs are %+v and %+v", a, b)
	}
}

func TestLimitsOnTimeAndOnTheLog(t *testing.T) {
	t.Parallel()
	s := newStudent(t)
	slow := s.submit("sleep 600", "--time", "1s")
	loud := s.submit("seq 2000000", "--max-log", "1MiB")
	s.exits(0, "wait", loud)
	s.exits(1, "wait", slow)
	if j := s.job(slow); j.State != "failed" || j.Ran < 1 {
		t.Errorf("the slow job is %+v", j)
	}
	if log := s.Sublet("logs", loud); len(log) > 1<<20+1024 || !strings.HasSuffix(log, "\n2000000\n") {
		t.Errorf("the log has %d bytes, and ends with %q", len(log), log[max(0, len(log)-40):])
	}
}

func TestCancelNeverGuessesAndCleanKeepsWhatIsLeft(t *testing.T) {
	t.Parallel()
	s := newStudent(t, "SUBLET_SLOTS=1")
	s.exits(0, "wait", s.submit("echo secret-output"))
	running := s.submit("echo $$ > pids; exec sleep 600")
	for range 3 {
		s.submit("sleep 600")
	}
	testenv.Eventually(t, "the job to start", func() bool { return len(s.GuestPIDs()) == 1 })
	s.Expect(s.exits(2, "cancel").stderr, "--all")
	s.Sublet("cancel", "3-4")
	s.Sublet("cancel", running)
	s.exits(1, "wait", running)
	testenv.Eventually(t, "the job to be ended", func() bool { return len(s.GuestPIDs()) == 0 })
	s.Expect(s.Sublet("__complete", "cancel", ""), "5\t")
	s.Expect(s.Sublet("__complete", "retry", ""), "2\t", "3\t", "4\t")

	s.Sublet("clean", "--older-than", "1h")
	if jobs := s.jobs(); len(jobs) != 5 {
		t.Errorf("recent jobs were cleared: %+v", jobs)
	}
	s.Sublet("clean", "--all")
	if jobs := s.jobs(); len(jobs) != 1 || jobs[0].ID != "5" {
		t.Errorf("after clean there are %+v", jobs)
	}
	if r := finish(s.Command("sh", "-c", "find state -type f ! -name '*.db*' | xargs grep -l secret-output")); r.stdout != "" {
		t.Errorf("a cleared job's output is still in %s", r.stdout)
	}
	s.Sublet("cancel", "--all")
	s.awaitState("5", "cancelled")
	if id := s.submit("true"); id != "6" {
		t.Errorf("the next id is %s", id)
	}
}

func TestFollowPrintsOutputAsItComesAndEndsWithTheJob(t *testing.T) {
	t.Parallel()
	s := newStudent(t)
	follow := s.Start("logs", "--follow", s.submit("echo before; "+gate+"echo after"))
	follow.AwaitPrinted("before\n")
	s.write("go", "")
	if status := follow.ExitStatus(); status != 0 || !strings.HasSuffix(follow.Printed(), "before\nafter\n") {
		t.Errorf("status %d after %q", status, follow.Printed())
	}
}

func TestRaisingAMemoryLimitLosesNoWork(t *testing.T) {
	t.Parallel()
	s := newStudent(t)
	id := s.submit("echo start; dd if=/dev/zero bs=40MB count=1 iflag=fullblock | { "+gate+"wc -c; }", "--memory", "20MiB")
	testenv.Eventually(t, "the queue to name the remedy", func() bool { return strings.Contains(s.Sublet("queue"), "sublet limit") })
	s.write("go", "")
	s.Sublet("limit", id, "--memory", "1GiB")
	s.exits(0, "wait")
	if log := s.Sublet("logs", id); strings.Count(log, "start") != 1 || !strings.Contains(log, "40000000\n") {
		t.Errorf("the log is %q", log)
	}
}

func TestALongQueueIsShownBrieflyAndAsText(t *testing.T) {
	t.Parallel()
	s := newStudent(t)
	s.Press()
	s.submit("echo \x1b]0;title\a\nsecond line")
	s.write("list", strings.Repeat("echo "+strings.Repeat("long ", 100)+"\n", 3000))
	s.Sublet("submit", "--file", "list")
	for _, command := range []string{"queue", "status"} {
		text := s.Sublet(command)
		s.Expect(text, "3001 waiting")
		if len(text) > 6000 || strings.ContainsAny(text, "\x1b\a") {
			t.Errorf("%s printed %d bytes: %.300q", command, len(text), text)
		}
	}
	if jobs, lines := len(s.jobs()), strings.Count(s.Sublet("queue", "--all"), "\n"); jobs != 3001 || lines < 3001 {
		t.Errorf("the JSON has %d jobs, and --all %d lines", jobs, lines)
	}
}

func TestTheQueueSaysWhenRepeatedCommandsShouldBeDone(t *testing.T) {
	t.Parallel()
	s := newStudent(t)
	s.exits(0, "wait", s.submit("sleep 2"))
	s.Press()
	s.submit("sleep 2")
	s.Expect(s.Sublet("queue", "--json"), `"expected_s"`, `"expected_finish"`)
	s.Expect(s.Sublet("queue"), "EXPECTED", "done")
	if info, err := os.Stat(s.State); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the state folder is %v, %v", info, err)
	}
}
