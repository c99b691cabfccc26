package container

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	// planFile holds a plan. Its time of change is when the job began.
	planFile = "plan.json"
	// pollPeriod is the time between two looks at a job's containers.
	pollPeriod = time.Second
)

// Job is what a job is started with.
type Job struct {
	Command, Env []string
	Dir          string
	// User is nil if the job runs as this process does.
	User *syscall.Credential
}

// plan is what another process needs to serve the job's sockets.
type plan struct {
	Version int `json:"version"`
	// Folder has a socket for each daemon, named for its variable. It is in /tmp, because
	// a socket's path is short and the job's user may not reach the state folder.
	Folder  string            `json:"folder,omitempty"`
	Daemons map[string]daemon `json:"daemons,omitempty"`
}

// Set is the containers of one job. It is kept in a folder, so any process can freeze
// them. It is safe for concurrent use.
type Set struct {
	dir string
	// pass is held while the containers are brought into the wanted state.
	pass sync.Mutex
	// sending has the signals that are on their way.
	sending sync.Map

	mu     sync.Mutex
	wanted wish
	// starting counts the requests under way to start each container.
	starting map[string]int
	servers  []*http.Server
	ended    chan struct{}
}

// Open returns the set in a folder that is the job's own, and need not exist.
func Open(dir string) *Set { return &Set{dir: dir, starting: map[string]int{}} }

// Begin prepares for the job's start, and returns the environment that it must have. It
// refuses a job that plainly starts a container out of reach, and kills those of an
// earlier attempt.
func (s *Set) Begin(job Job) (env []string, err error) {
	s.End()
	p := plan{Version: 1}
	err = as(job.User, func() error {
		p.Daemons = job.daemons()
		return job.check()
	})
	if err != nil {
		return nil, err
	}
	if err := s.prepare(&p); err != nil {
		s.End()
		return nil, fmt.Errorf("prepare to freeze the job's containers: %w", err)
	}
	// With INVOCATION_ID, podman takes itself for a service and keeps conmon in the job's cgroup.
	env = slices.DeleteFunc(append([]string{}, job.Env...), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return name == "INVOCATION_ID" || p.Daemons[name].Socket != ""
	})
	for name := range p.Daemons {
		env = append(env, name+"=unix://"+filepath.Join(p.Folder, name))
	}
	return env, nil
}

func (s *Set) prepare(p *plan) (err error) {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	if len(p.Daemons) > 0 {
		if p.Folder, err = os.MkdirTemp("/tmp", "sublet-containers-"); err != nil {
			return err
		}
	}
	text, _ := json.Marshal(p)
	if err := os.WriteFile(filepath.Join(s.dir, planFile), text, 0o600); err != nil {
		return errors.Join(err, os.RemoveAll(p.Folder))
	}
	s.want(asTheyAre)
	return s.serve(*p)
}

// Resume takes the place of Begin in a keeper that takes over a living job. What was
// connected to the old keeper's sockets has been cut off.
func (s *Set) Resume() error { return s.serve(s.plan()) }

func (s *Set) plan() (p plan) {
	text, _ := os.ReadFile(filepath.Join(s.dir, planFile))
	_ = json.Unmarshal(text, &p)
	return p
}

func (s *Set) serve(p plan) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended = make(chan struct{})
	go s.watch(s.ended)
	for name, d := range p.Daemons {
		server, err := s.listen(filepath.Join(p.Folder, name), d)
		if err != nil {
			return err
		}
		s.servers = append(s.servers, server)
	}
	if p.Folder == "" {
		return nil
	}
	return os.Chmod(p.Folder, 0o711)
}

func (s *Set) watch(ended <-chan struct{}) {
	for {
		select {
		case <-ended:
			return
		case <-time.After(pollPeriod):
			s.lowerPodman()
			_ = s.settle()
		}
	}
}

// End closes the job's sockets, and kills the containers that are left.
func (s *Set) End() {
	s.mu.Lock()
	for _, server := range s.servers {
		_ = server.Close()
	}
	if s.ended != nil {
		close(s.ended)
	}
	s.servers, s.ended = nil, nil
	s.mu.Unlock()
	_ = os.RemoveAll(s.plan().Folder)
	_ = os.Remove(filepath.Join(s.dir, planFile))
	// The records of containers that may have survived are kept for the next attempt.
	if s.await("kill", longWait, func() error { return s.signal(syscall.SIGKILL) }) == nil {
		_ = os.RemoveAll(s.dir)
	}
}
