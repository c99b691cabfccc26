package queue

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"sublet/test/desk"
	"sublet/test/testenv"
)

const nightJobs = 40

// night lists jobs that each note their start and end in "journal". Job n goes on only
// once the file "allowed" holds at least n, and every eighth fails.
func night() string {
	var list strings.Builder
	for n := 1; n <= nightJobs; n++ {
		fmt.Fprintf(&list, `echo start %d >> journal; echo out %[1]d; until { read n < allowed; [ "$n" -ge %[1]d ]; } 2>&-; do sleep 0.1; done; `+
			"echo err %[1]d >&2; echo end %[1]d >> journal; exit %d\n", n, statusOf(n))
	}
	return list.String()
}

func statusOf(n int) int {
	if n%8 == 0 {
		return n / 8
	}
	return 0
}

// allow lets the jobs up to n end, and waits for the next two to start.
func (s student) allow(n int) {
	s.Helper()
	s.write("allowed", strconv.Itoa(n))
	s.await(fmt.Sprintf("jobs %d and %d to start", n+1, n+2), func() bool {
		journal := s.read("journal")
		return strings.Contains(journal, fmt.Sprintf("start %d\n", n+1)) && strings.Contains(journal, fmt.Sprintf("start %d\n", n+2))
	})
}

// await is testenv.Eventually for a check that is costly, on a machine that may be emulated.
func (s student) await(what string, done func() bool) {
	s.Helper()
	for deadline := time.Now().Add(3 * testenv.Patience); !done(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (s student) count(state string) int {
	return len(slices.DeleteFunc(s.jobs(), func(j job) bool { return j.State != state }))
}

// checkNight checks that each job ran once, but for those that were cut short, which ran twice.
func (s student) checkNight(cutShort ...int) {
	journal, jobs := s.read("journal"), s.jobs()
	if len(jobs) != nightJobs {
		s.Fatalf("there are %d jobs", len(jobs))
	}
	for i, j := range jobs {
		n, state, starts := i+1, "done", 1
		if statusOf(n) != 0 {
			state = "failed"
		}
		log, want := s.Sublet("logs", j.ID.String()), fmt.Sprintf("out %d\nerr %[1]d\n", n)
		if slices.Contains(cutShort, n) {
			s.Expect(log, "restarted, because a reboot")
			starts, log = 2, log[max(0, len(log)-len(want)):]
		}
		if !j.endedAs(state, statusOf(n)) || j.Attempts != starts || log != want ||
			strings.Count(journal, fmt.Sprintf("start %d\n", n)) != starts || strings.Count(journal, fmt.Sprintf("end %d\n", n)) != 1 {
			s.Errorf("job %d is %+v, with the log %q", n, j, log)
		}
	}
	open := map[string]bool{}
	for line := range strings.Lines(journal) {
		if event, n, _ := strings.Cut(line, " "); event == "start" {
			open[n] = true
		} else {
			delete(open, n)
		}
		if len(open) > 2 {
			s.Fatalf("more than two jobs ran at once:\n%s", journal)
		}
	}
}

func TestFortyJobsRunOnceThroughReturnsAClosedTerminalAndAKilledAgent(t *testing.T) {
	t.Parallel()
	s := newStudent(t, "SUBLET_SLOTS=2", "SUBLET_MAX_DISTURBED=0")
	s.write("list", night())
	shell := s.Command("sh", "-c", `"$0" submit --file list > ids && "$0" wait`, desk.Binary)
	terminal, err := pty.Start(shell)
	s.Must(err)
	s.await("the ids", func() bool { return len(strings.Fields(s.read("ids"))) == nightJobs })
	s.allow(0)
	s.Must(terminal.Close())
	_ = shell.Wait()

	for round := 1; round <= 10; round++ {
		s.allow(3 * round)
		if round == 4 {
			s.killAgent()
			s.Start("wait")
			s.await("a new agent", func() bool { return s.Status().AgentRunning })
		}
		s.Press()
		s.await("both jobs to be frozen", func() bool { return s.count("frozen") == 2 })
		// A job that was not really frozen would now end.
		before := s.read("journal")
		s.write("allowed", strconv.Itoa(3*round+2))
		if round == 7 {
			s.killAgent()
			s.Start("agent")
			s.await("a new agent", func() bool { return s.Status().AgentRunning })
		}
		time.Sleep(200 * time.Millisecond)
		if now := s.read("journal"); now != before {
			t.Fatalf("with the owner back, jobs did this: %q", now[len(before):])
		}
		s.Leave()
		s.Sublet("away")
	}
	s.write("allowed", strconv.Itoa(nightJobs))
	s.exits(1, "wait")
	s.checkNight()
	s.Expect(s.Sublet("status"), "35 done", "5 failed")
}
