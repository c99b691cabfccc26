package container

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"sublet/test/testenv"
)

// mock is a daemon into which a test can put races and faults. test/containers has the real ones.
type mock struct {
	*testing.T
	socket, driver string
	server         *http.Server
	mu             sync.Mutex
	containers     map[string]*details
}

func newMock(t *testing.T, driver string) *mock {
	m := &mock{T: t, socket: testenv.DiskDir(t) + "/daemon", driver: driver, containers: map[string]*details{}}
	listener, err := net.Listen("unix", m.socket)
	m.must(err)
	m.server = &http.Server{Handler: m}
	go func() { _ = m.server.Serve(listener) }()
	t.Cleanup(func() { _ = m.server.Close() })
	return m
}

func (m *mock) must(errs ...error) {
	m.Helper()
	if err := errors.Join(errs...); err != nil {
		m.Fatal(err)
	}
}

func idOf(name string) string { return fmt.Sprintf("%064x", name) }

func (m *mock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	id, action, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(r.URL.Path, "/v1.45"), "/containers/"), "/")
	switch c := m.containers[id]; {
	case action == "info":
		_ = json.NewEncoder(w).Encode(map[string]string{"CgroupDriver": m.driver})
	case id == "create":
		c = &details{ID: idOf(r.URL.Query().Get("name"))}
		_ = json.NewDecoder(r.Body).Decode(&c.Config)
		m.containers[c.ID] = c
	case c == nil:
		w.WriteHeader(http.StatusNotFound)
	case action == "json":
		_ = json.NewEncoder(w).Encode(c)
	case action == "start" || action == "kill":
		c.State = state{Running: action == "start"}
	case action == "pause" || action == "unpause":
		c.State.Paused = action == "pause"
	}
}

// begin returns a job's set, and the daemon as that job sees it.
func (m *mock) begin(dir string) (*Set, daemon) {
	s := Open(dir)
	env, err := s.Begin(Job{Command: []string{"true"}, Env: []string{"DOCKER_HOST=unix://" + m.socket}})
	m.must(err)
	m.Cleanup(s.End)
	return s, Job{Env: env}.daemons()[dockerHost]
}

func create(d daemon, name, config string) error {
	return d.call("POST", "/v1.45/containers/create?name="+name, []byte(config), nil)
}

func start(d daemon, name string) error {
	return d.call("POST", "/v1.45/containers/"+idOf(name)+"/start", nil, nil)
}

func (m *mock) state(name string) state {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.containers[idOf(name)].State
}

func (m *mock) expect(want state, names ...string) {
	m.Helper()
	for _, name := range names {
		testenv.Eventually(m, fmt.Sprintf("%s to be %+v", name, want), func() bool { return m.state(name) == want })
	}
}

var running, frozen = state{Running: true}, state{Running: true, Paused: true}

func TestOnlyTheJobsOwnContainersAreTouched(t *testing.T) {
	m := newMock(t, "systemd")
	s, job := m.begin(t.TempDir())
	_, other := m.begin(t.TempDir())
	owner := daemon{Socket: m.socket}
	m.must(create(job, "own", "{}"), start(job, "own"), create(other, "other", "{}"), start(other, "other"), start(job, "other"),
		create(owner, "woken", "{}"), start(job, "woken"),
		create(owner, "committed", `{"Labels":{"`+label+`":"true"}}`), start(owner, "committed"), start(job, "committed"))
	m.must(s.Freeze())
	m.expect(frozen, "own")
	m.expect(running, "other", "woken", "committed")
	m.must(s.Thaw())
	m.expect(running, "own")
	if !s.Running() {
		t.Error("a detached container does not count as running")
	}
	m.must(s.Signal(syscall.SIGTERM))
	m.expect(state{}, "own")
	m.expect(running, "other", "woken", "committed")
	testenv.Eventually(t, "the end to show", func() bool { return !s.Running() })
}

func TestAContainerThatStartsOrWakesInAFrozenJobIsPaused(t *testing.T) {
	m := newMock(t, "systemd")
	s, job := m.begin(t.TempDir())
	m.must(create(job, "late", "{}"), s.Freeze(), start(job, "late"))
	m.expect(frozen, "late")
	m.must(daemon{Socket: m.socket}.call("POST", "/containers/"+idOf("late")+"/unpause", nil, nil))
	m.expect(frozen, "late")
}

func TestAnotherProcessFindsTheContainers(t *testing.T) {
	m, dir := newMock(t, "systemd"), t.TempDir()
	lost, job := m.begin(dir)
	m.must(create(job, "first", "{}"), start(job, "first"), lost.servers[0].Close(), Open(dir).Freeze())
	m.expect(frozen, "first")

	heir := Open(dir)
	t.Cleanup(heir.End)
	m.must(heir.Resume(), heir.Thaw(), create(job, "second", "{}"), start(job, "second"))
	m.expect(running, "first", "second")

	m.begin(dir)
	m.expect(state{}, "first", "second")
	if _, err := os.Stat(job.Socket); err == nil {
		t.Error("the socket of the earlier attempt is left")
	}
}

func TestAJobDoesNotWaitForTheContainersOfADeadDaemon(t *testing.T) {
	m := newMock(t, "systemd")
	s, job := m.begin(t.TempDir())
	m.must(create(job, "own", "{}"), start(job, "own"), m.server.Close())
	testenv.Eventually(t, "the end to show", func() bool { return !s.Running() })
}

func TestAHangingDaemonHoldsNobodyUpAndLosesNoRequest(t *testing.T) {
	m := newMock(t, "systemd")
	s, job := m.begin(t.TempDir())
	m.must(create(job, "own", "{}"), start(job, "own"))
	m.mu.Lock()
	freezing, others := s.Freeze(), errors.Join(s.Thaw(), s.Signal(syscall.SIGKILL))
	m.mu.Unlock()
	if !errors.Is(freezing, errSlow) || others != nil {
		t.Errorf("freezing gave %v and the rest %v, want only the first to fail", freezing, others)
	}
	testenv.Eventually(t, "the end to show", func() bool { return !s.Running() })
}

func TestADaemonThatCannotPauseMakesNoContainer(t *testing.T) {
	m := newMock(t, "none")
	_, job := m.begin(t.TempDir())
	if err := create(job, "own", "{}"); err == nil || !strings.Contains(err.Error(), "cannot be frozen") || len(m.containers) > 0 {
		t.Errorf("got %v and %d containers, want a refusal and none", err, len(m.containers))
	}
}

func TestMarkKeepsTheRestOfARequest(t *testing.T) {
	got, err := mark([]byte(`{"labels":{"a":"b"},"HostConfig":{"Memory":9007199254740993}}`), false)
	if want := `{"HostConfig":{"Memory":9007199254740993,"OomScoreAdj":1000},"labels":{"a":"b","sublet.guest":"true"}}`; string(got) != want {
		t.Errorf("got %s (error: %v), want %s", got, err, want)
	}
}

func FuzzMark(f *testing.F) {
	for _, seed := range []string{`{"Labels":null,"hostconfig":7}`, "null", "[]", "{"} {
		f.Add([]byte(seed), false)
	}
	f.Fuzz(func(t *testing.T, body []byte, libpod bool) {
		if marked, err := mark(body, libpod); err == nil && (!json.Valid(marked) || !strings.Contains(string(marked), label)) {
			t.Errorf("%q became %q", body, marked)
		}
	})
}

func TestRootLendsAJobNoWayToADaemon(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root runs another user's job")
	}
	const nobody, dockerGroup = 65534, 4242
	m := newMock(t, "systemd")
	m.must(os.Chmod(filepath.Dir(m.socket), 0o755), os.Chown(m.socket, 0, dockerGroup), os.Chmod(m.socket, 0o660))
	for _, groups := range [][]uint32{nil, {dockerGroup}} {
		s, user := Open(t.TempDir()), &syscall.Credential{Uid: nobody, Gid: nobody, Groups: groups}
		env, err := s.Begin(Job{Command: []string{"true"}, Env: []string{"DOCKER_HOST=unix://" + m.socket}, User: user})
		m.must(err)
		t.Cleanup(s.End)
		err = create(Job{Env: env, User: user}.daemons()[dockerHost], "own", "{}")
		if denied := err != nil && strings.Contains(err.Error(), "permission denied"); denied != (groups == nil) || !denied && err != nil {
			t.Errorf("with the groups %v: %v", groups, err)
		}
	}
}
