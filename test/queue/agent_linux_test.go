package queue

import (
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"sublet/test/desk"
	"sublet/test/testenv"
)

func TestManySubmitsAtOnceStartOneAgent(t *testing.T) {
	t.Parallel()
	s := newStudent(t)
	var (
		results [8]result
		submits sync.WaitGroup
	)
	for i := range results {
		submits.Go(func() { results[i] = finish(s.Command(desk.Binary, "submit", "true")) })
	}
	submits.Wait()
	var ids []string
	var notes string
	for _, r := range results {
		ids, notes = append(ids, r.stdout), notes+r.stderr
	}
	slices.Sort(ids)
	if strings.Join(ids, "") != "1\n2\n3\n4\n5\n6\n7\n8\n" || strings.Count(notes, "Started an agent") != 1 {
		t.Errorf("the submits gave %+v", results)
	}
	s.Expect(notes, "a reboot stops it")
	s.exits(0, "wait")
}

func TestTheAgentHoldsNoPipeOfTheScriptThatStartedIt(t *testing.T) {
	t.Parallel()
	s := newStudent(t)
	reader, writer, err := os.Pipe()
	s.Must(err)
	submit := s.Command(desk.Binary, "submit", "sleep", "600")
	submit.ExtraFiles = []*os.File{nil, nil, writer}
	s.Must(submit.Run(), writer.Close(), reader.SetReadDeadline(time.Now().Add(testenv.Patience)))
	_, err = io.ReadAll(reader)
	s.Must(err, reader.Close())
}

func TestAllEndsWhenTheStateFolderIsRemoved(t *testing.T) {
	t.Parallel()
	s := newStudent(t)
	s.submit("echo $$ > pids; exec sleep 600")
	testenv.Eventually(t, "the job to start", func() bool { return len(s.GuestPIDs()) == 1 })
	s.Must(os.RemoveAll(s.State))
	testenv.Eventually(t, "every process to end", func() bool { return len(s.processes()) == 0 })
	if _, err := os.Stat(s.State); err == nil {
		t.Error("the folder was made again")
	}
}

func TestTheAgentTakesTheSubmittersConfiguration(t *testing.T) {
	t.Parallel()
	s := newStudent(t)
	s.write("other.toml", "max-pause = \"3h\"\n")
	s.submit("true", "--config", "other.toml")
	if got := s.Status().MaxPause.String(); got != "3 h" {
		t.Errorf("a pause may last %s", got)
	}
}

func TestJobsAreKeptIfNoAgentCanStartAndWaitSaysWhy(t *testing.T) {
	t.Parallel()
	s := newStudent(t, "SUBLET_POLICY=nonsense")
	r := s.exits(0, "submit", "true")
	s.Expect(r.stderr, "nonsense", "queued")
	s.Expect(s.exits(1, "wait").stderr, "cannot start an agent", "nonsense")
	s.Env = append(s.Env, "SUBLET_POLICY=timeout")
	s.Expect(s.exits(0, "wait", strings.TrimSpace(r.stdout)).stderr, "Started an agent")
}

func TestAnAgentThatIsTypedTakesOverFromOneThatSubmitStarted(t *testing.T) {
	t.Parallel()
	s := newStudent(t)
	id := s.submit("echo once; " + gate)
	s.awaitState(id, "running")
	typed := s.Start("agent", "--slots", "2")
	testenv.Eventually(t, "the typed agent to serve", func() bool { return s.Status().AgentPID == typed.Process.Pid })
	s.write("go", "")
	s.exits(0, "wait")
	if log := s.Sublet("logs", id); log != "once\n" {
		t.Errorf("the log is %q", log)
	}
}

// The default state folder lies in the home, all of which a snapshot walks.
func TestTheQueueSurvivesASnapshotOfItsOwnFolder(t *testing.T) {
	t.Parallel()
	s := newStudent(t)
	s.Env = append(s.Env, "SUBLET_KEEP="+s.Dir)
	for range 5 {
		s.exits(0, "wait", s.submit("true"))
	}
	if _, err := os.Stat(s.State + "/queue.db-wal"); err != nil || s.count("done") != 5 {
		t.Errorf("a command took the agent's log away: %v", err)
	}
}
