package lab

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"sublet/internal/agent/control"
	"sublet/internal/model/lease"
	"sublet/test/desk"
	"sublet/test/testenv"
)

func TestEachUsersPauseIsTheirOwn(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	first, second := l.newUser(), l.newUser()
	agent := l.Start("agent", "--system")
	l.Await(lease.Lent)
	l.Expect(first.sublet("pause"), "until `sublet resume`")
	second.sublet("pause", "1h")
	l.Expect(first.status().Reason, "you paused")
	l.Expect(second.sublet("resume"), "another user paused")
	l.Expect(second.sublet("away"), "another user paused")

	agent.Kill()
	l.Expect(second.run(false, desk.Binary, "pause"), "is not running", "nothing was stored")
	l.Expect(second.sublet("status"), "no agent is running")
	l.Start("agent", "--system", "--max-pause", "2h")
	if left := time.Until(l.Await(lease.Paused).PausedUntil); left < time.Hour || left > 2*time.Hour {
		t.Errorf("the stored pause has %v left", left)
	}
	first.sublet("resume")
	l.Await(lease.Lent)

	l.Expect(first.sublet("pause"), "at most")
	l.Expect(second.sublet("pause", "30d"), "at most")
	l.reject(second.sublet("pause", "10m"), "at most")
	l.Sublet("resume")
	l.Await(lease.Lent)
	l.Expect(first.run(false, desk.Binary, "agent", "--system"), "needs root")
}

func TestAwayNeverOverridesAnotherUser(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	first, second := l.newUser(), l.newUser()
	firstKeys, firstTyped := first.keyboard()
	secondKeys, secondTyped := second.keyboard()
	secondTyped(5 * time.Minute)
	firstTyped(0)
	l.Start("agent", "--system", "--timeout", "10m", firstKeys, secondKeys)
	l.Await(lease.Present)
	l.Expect(second.sublet("away"), "Noted", "somebody else is here")
	l.Expect(first.sublet("away"), "Noted")
	l.Expect(l.Sublet("away"), "Noted")
	l.stays(lease.Present)

	secondTyped(time.Hour)
	testenv.Eventually(t, "away to be possible", func() bool { return !first.status().Blocked })
	second.sublet("back")
	l.Expect(first.sublet("away"), "another user will be back")
	l.stays(lease.Away)
	second.sublet("resume")
	l.Await(lease.Lent)
	l.Expect(second.status().Reason, "another user said")

	secondTyped(0)
	l.Await(lease.Present)
	l.stays(lease.Present)
}

func TestAUsersOwnAgentComesFirstAndIsPrivate(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	first, second := l.newUser(), l.newUser()
	system := l.Start("agent", "--system")
	l.Await(lease.Lent)
	own := l.Launch(first.command(desk.Binary, "agent", "--presence=file:"+l.Keyboard))
	testenv.Eventually(t, "the user's agent", func() bool { return first.status().AgentPID == own.Process.Pid })
	if got := second.status().AgentPID; got != system.Process.Pid {
		t.Errorf("the other user reached process %d", got)
	}

	l.Expect(first.run(false, desk.Binary, "pause", "--state-dir", ".local/state/sublte"), "your agent runs in")

	// However open its folder and its socket are, it checks the caller.
	state := first.home + "/.local/state/sublet"
	first.run(true, "chmod", "-R", "a+rwX", first.home)
	l.Expect(second.run(false, desk.Binary, "pause", "--state-dir", state), "another user's")
	l.Sublet("pause", "--state-dir", state)
	l.Expect(first.sublet("resume"), "Resumed")
	l.Expect(l.Sublet("doctor"), "graphical sessions: 0")
}

func TestRootsAgentShowsUsersNoPath(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	u := l.newUser()
	l.Must(os.Mkdir(l.State, 0o755))
	run := l.Start(desk.Run([]string{"sh", "-c", "echo $$ > $DESK/pids; exec sleep 600", l.Dir + "/secret"}, "--keep", l.Keep)...)
	l.Expect(strings.Join(l.Await(lease.Lent).Guest, " "), "secret")
	l.reject(u.sublet("status", "--json", "--state-dir", l.State), l.Dir, "sleep")
	u.sublet("pause", "--state-dir", l.State)
	l.Await(lease.Paused)
	u.sublet("resume", "--state-dir", l.State)

	l.Must(os.Remove(l.Keyboard))
	l.Expect(l.Await(lease.Unknown).Reason, l.Keyboard)
	l.reject(u.sublet("status", "--json", "--state-dir", l.State), l.Dir)
	files, _ := filepath.Glob(l.State + "/*")
	l.Expect(strings.Join(files, " "), "history.db-wal", "snapshot")
	for _, file := range files {
		u.run(false, "cat", file)
	}
	for _, verb := range []control.Verb{control.StandAside, control.Relearn, control.Flush, control.Diagnose} {
		u.act(func() {
			if _, err := control.Ask(l.State, control.Request{Verb: verb}); err == nil || !strings.Contains(err.Error(), "only root") {
				t.Errorf("%s: %v", verb, err)
			}
		})
	}
	run.Signal(syscall.SIGTERM)
	run.ExitStatus()
	l.Expect(u.sublet("status", "--state-dir", l.State), "no agent is running")
	l.Expect(u.run(false, desk.Binary, "pause", "--state-dir", l.State), "no agent is running")
}

func TestTheSystemAgentGuardsItsFolders(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	refused := func(why string, args ...string) {
		t.Helper()
		p := l.Start(args...)
		if p.ExitStatus() == 0 {
			t.Errorf("%v succeeded", args)
		}
		l.Expect(p.Printed(), why)
	}
	refused("nobody else can write", "agent", "--system", "--state-dir", l.newUser().home)
	refused("no account", "agent", "--system", "--service-account", "no-such-account")
	l.Start("agent", "--system")
	l.Await(lease.Lent)
	refused("another system agent", "agent", "--system", "--state-dir", l.Dir+"/other")
	refused("run --system", "run", "true")
	l.Sublet("run", "--system", "true")
}

func TestOneUserCannotStarveAnother(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	greedy, other := l.newUser(), l.newUser()
	agent := l.Start("agent", "--system")
	l.Await(lease.Lent)
	connect := func() (conn net.Conn) {
		var err error
		greedy.act(func() { conn, err = net.Dial("unix", l.sockets+"/control.sock") })
		l.Must(err)
		t.Cleanup(func() { _ = conn.Close() })
		return conn
	}
	for text, want := range map[string]string{
		strings.Repeat("x", 5000): "limit of 4096", "{]\n": "cannot use", `{"verb":"x"}` + "\n": "only root",
		`{"verb":"back","time":"9999-01-01T00:00:00Z"}` + "\n": "2200",
	} {
		conn := connect()
		_, _ = io.WriteString(conn, text)
		answer, _ := io.ReadAll(conn)
		l.Expect(string(answer), want)
	}
	var last net.Conn
	for range 200 {
		last = connect()
	}
	answer, _ := io.ReadAll(last)
	l.Expect(string(answer), "which is the limit")
	other.sublet("pause")
	l.Await(lease.Paused)
	if agent.Signal(syscall.SIGTERM); agent.ExitStatus() != 0 {
		t.Error("the agent did not end cleanly")
	}
}

func TestNoUsersAwayLiftsTheAdministratorsCalendar(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	student := l.newUser()
	l.Must(os.WriteFile(l.Dir+"/exam.ics", desk.Calendar(time.Now().Add(-time.Hour), 3*time.Hour), 0o644))
	l.Start("agent", "--system", "--calendar", "exam.ics").AwaitPrinted("your calendar has you here")
	l.Expect(student.sublet("away"), "calendar")
	for end := time.Now().Add(5 * time.Second); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
		if status := student.status(); status.State != lease.Away || !status.Blocked {
			t.Fatalf("%+v", status)
		}
	}
	l.Sublet("away")
	l.Await(lease.Lent)
}
