package keeper

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"sublet/internal/host/proc"
	"sublet/internal/host/self"
	"sublet/test/testenv"
)

var testKind = Kind{Role: "sublet-test-keeper", Name: "test", Keeps: "sample"}

func TestMain(m *testing.M) {
	self.Play(self.Role{Name: testKind.Role, Main: reporterMain})
	os.Exit(m.Run())
}

// reporter is a keeper that writes what it makes of its agent to the file in its settings.
type reporter struct {
	Path   string
	closed bool
}

type words struct {
	Words string `json:"words,omitempty"`
}

func (r *reporter) Greet() (any, bool) { return words{"welcome"}, true }
func (r *reporter) Abandon()           {}

func (r *reporter) Handle(m Message) (any, error) {
	defer CloseAll(m.Files)
	switch m.Verb {
	case SetUp:
		return nil, json.Unmarshal(m.Settings, r)
	case Close:
		r.closed = true
		return nil, nil
	case "write":
		var w words
		err := m.Body(&w)
		_, _ = m.Files[0].WriteString(w.Words)
		return words{"written"}, err
	}
	return nil, Unknown(m.Verb)
}

func reporterMain([]string) int {
	r := new(reporter)
	s, err := testKind.Listen(r)
	if err != nil {
		return 1
	}
	defer s.Withdraw()
	for last := ""; !r.closed && s.Reachable(); {
		select {
		case step := <-s.Steps():
			step()
		case <-time.After(10 * time.Millisecond):
		}
		now := fmt.Sprint("attached ", s.Attached(), ", silent ", s.Silence() > 300*time.Millisecond)
		if now != last && os.WriteFile(r.Path, []byte(now), 0o600) == nil {
			last = now
		}
	}
	return 0
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startReporter also returns a function that waits for a report, and calls meanwhile.
func startReporter(t *testing.T, hooks Hooks) (string, *Client, func(want string, meanwhile func())) {
	t.Helper()
	folder := t.TempDir()
	if _, err := testKind.Attach(folder); !errors.Is(err, ErrNone) {
		t.Fatalf("Attach in an empty folder: %v", err)
	}
	c, err := testKind.Start(folder)
	must(t, err)
	process, err := os.FindProcess(c.Greeting.Hello.PID)
	must(t, err)
	t.Cleanup(func() { _ = process.Kill() })
	c.Watch(hooks)
	path := filepath.Join(folder, "report")
	must(t, c.SetUp(reporter{Path: path}))
	return folder, c, func(want string, meanwhile func()) {
		t.Helper()
		testenv.Eventually(t, "the keeper to report "+want, func() bool {
			meanwhile()
			text, _ := os.ReadFile(path)
			return string(text) == want
		})
	}
}

func TestAKeeperNoticesASilentAndADeadAgent(t *testing.T) {
	_, c, await := startReporter(t, Hooks{})
	await("attached true, silent true", func() {})
	await("attached true, silent false", c.Beat)
	c.Drop()
	await("attached false, silent true", func() {})
}

func TestANewAgentTakesOverOnlyFromADeadOne(t *testing.T) {
	folder, first, _ := startReporter(t, Hooks{})
	if _, err := testKind.Attach(folder); !errors.Is(err, ErrBusy) {
		t.Fatalf("a second agent: %v", err)
	}
	first.Drop()
	next, err := testKind.Attach(folder)
	must(t, err)
	var settings reporter
	var greeting words
	must(t, errors.Join(json.Unmarshal(next.Greeting.Hello.Settings, &settings), next.Greeting.Body(&greeting)))
	if filepath.Dir(settings.Path) != folder || greeting.Words != "welcome" {
		t.Errorf("settings %+v, greeting %+v", settings, greeting)
	}
	if got, _ := os.Readlink(testKind.FolderOf(next.Greeting.Hello.PID)); got != folder || testKind.FolderOf(os.Getpid()) != "" {
		t.Errorf("the keeper has folder %q", got)
	}
	next.Watch(Hooks{Lost: func() { t.Error("Close counts as a loss") }})
	must(t, next.Close(nil))
	testenv.Eventually(t, "the keeper to leave", func() bool {
		_, err := testKind.Attach(folder)
		return errors.Is(err, ErrNone)
	})
}

func TestACallCarriesABodyAndFiles(t *testing.T) {
	_, c, _ := startReporter(t, Hooks{})
	file, err := os.Create(filepath.Join(t.TempDir(), "out"))
	must(t, err)
	defer file.Close()
	c.Beat()
	answer, err := c.Call("write", words{"hello"}, file)
	var said words
	must(t, errors.Join(err, answer.Body(&said)))
	if text, _ := os.ReadFile(file.Name()); string(text) != "hello" || said.Words != "written" {
		t.Errorf("the file has %q, and the answer %+v", text, said)
	}
	if _, err := c.Call("migrate", words{}); err == nil || err.Error() != Unknown("migrate").Error() {
		t.Errorf("an unknown verb: %v", err)
	}
}

func TestAnAgentNoticesASlowAndADeadKeeper(t *testing.T) {
	var pid int
	var lost bool
	_, c, _ := startReporter(t, Hooks{
		Slow: func(verb Verb) {
			if verb == "wait" {
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
		},
		Lost: func() { lost = true },
	})
	pid = c.Greeting.Hello.PID
	must(t, syscall.Kill(pid, syscall.SIGSTOP))
	testenv.Eventually(t, "the keeper to stop", func() bool {
		p, err := proc.Open(pid)
		must(t, err)
		defer p.Close()
		return len(p.Awake()) == 0
	})
	if _, err := c.Call("wait", nil); !errors.Is(err, ErrLost) || !lost || c.Linked() {
		t.Errorf("got %v; lost %v, linked %v", err, lost, c.Linked())
	}
}

func TestAKeeperOutlivesAnAgentThatTalksNonsense(t *testing.T) {
	folder, c, await := startReporter(t, Hooks{})
	_, err := c.link.conn.Write([]byte("}{"))
	must(t, err)
	await("attached false, silent true", func() {})
	next, err := testKind.Attach(folder)
	must(t, err)
	next.Drop()
}
