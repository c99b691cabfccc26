package container

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"sublet/internal/host/atomicfile"
	"sublet/internal/host/proc"
)

const (
	recordSuffix = ".container"
	// These bound a caller's wait for a daemon, since a keeper must go on answering its
	// agent. The work goes on afterwards.
	longWait, briefWait = 4 * time.Second, 100 * time.Millisecond
)

var errSlow = errors.New("their daemon is slow to answer, and the request stands")

// wish is the state that a job's containers should be in.
type wish int

const (
	// asTheyAre lets a running job pause its own containers.
	asTheyAre wish = iota
	paused
	unpaused
)

// record is a container that the job has started, and that was not seen to end.
type record struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	Daemon  daemon `json:"daemon"`
	// Cgroup is empty until the container runs, and if it runs in a virtual machine.
	Cgroup string `json:"cgroup,omitempty"`
}

func (r record) pids() []int {
	if r.Cgroup == "" {
		return nil
	}
	pids, _ := proc.CgroupMembers(r.Cgroup)
	return pids
}

func (s *Set) path(r record) string { return filepath.Join(s.dir, r.ID+recordSuffix) }

func (s *Set) save(r record) error {
	return atomicfile.Write(s.path(r), 0o600, func(draft *os.File) error { return json.NewEncoder(draft).Encode(r) })
}

func (s *Set) records() (records []record) {
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), recordSuffix) {
			continue
		}
		var r record
		if text, err := os.ReadFile(filepath.Join(s.dir, entry.Name())); err == nil && json.Unmarshal(text, &r) == nil {
			records = append(records, r)
		}
	}
	return records
}

// each acts on all containers at once.
func (s *Set) each(act func(record) error) error {
	records := s.records()
	errs := make([]error, len(records))
	var group sync.WaitGroup
	for i, r := range records {
		group.Go(func() { errs[i] = act(r) })
	}
	group.Wait()
	return errors.Join(errs...)
}

// await is for work on the containers, which it skips if there are none.
func (s *Set) await(verb string, limit time.Duration, work func() error) error {
	if len(s.records()) == 0 {
		return nil
	}
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		if err != nil {
			return fmt.Errorf("%s the job's containers: %w", verb, err)
		}
		return nil
	case <-time.After(limit):
		return fmt.Errorf("%s the job's containers: %w", verb, errSlow)
	}
}

// ask is await for work whose end the owner does not wait for.
func (s *Set) ask(verb string, work func() error) error {
	if err := s.await(verb, briefWait, work); !errors.Is(err, errSlow) {
		return err
	}
	return nil
}

func (s *Set) want(w wish) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wanted = w
}

// Freeze pauses the containers. Until Thaw, the process that serves the job's sockets
// also pauses any that starts or is unpaused.
func (s *Set) Freeze() error {
	s.want(paused)
	return s.await("freeze", longWait, s.settle)
}

// Thaw unpauses the containers, also one that the job had paused itself. It may return first.
func (s *Set) Thaw() error {
	s.want(unpaused)
	return s.ask("thaw", s.settle)
}

// Signal sends a signal to the first process of each container, and may return first. It
// does nothing while the same signal is still on its way.
func (s *Set) Signal(sig syscall.Signal) error {
	return s.ask("signal", func() error {
		if _, sending := s.sending.LoadOrStore(sig, true); sending {
			return nil
		}
		defer s.sending.Delete(sig)
		return s.signal(sig)
	})
}

func (s *Set) signal(sig syscall.Signal) error {
	return s.each(func(r record) error {
		return r.change(fmt.Sprintf("kill?signal=%d", sig), func(now state) bool { return !now.Running })
	})
}

// Running reports whether a daemon may still be running one of the job's containers. It
// does not wait for the daemon, so the end shows in a later call.
func (s *Set) Running() bool {
	if len(s.records()) == 0 {
		return false
	}
	if s.pass.TryLock() {
		s.pass.Unlock()
		go func() { _ = s.settle() }()
	}
	return true
}

// PIDs returns the processes of the containers that a daemon runs for the job. It asks no daemon.
func (s *Set) PIDs() (pids []int) {
	for _, r := range s.records() {
		pids = append(pids, r.pids()...)
	}
	return pids
}

// settle brings the containers into the wanted state, and forgets those that have ended.
func (s *Set) settle() error {
	s.pass.Lock()
	defer s.pass.Unlock()
	s.mu.Lock()
	w := s.wanted
	s.mu.Unlock()
	err := s.each(func(r record) error { return s.settleOne(r, w) })
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil && w == unpaused && s.wanted == unpaused {
		s.wanted = asTheyAre
	}
	return err
}

func (s *Set) settleOne(r record, w wish) error {
	s.mu.Lock()
	starting := s.starting[r.ID] > 0
	s.mu.Unlock()
	now, err := r.state()
	switch {
	case err != nil:
		return err
	case !now.Running && starting:
		return nil
	case !now.Running:
		return os.RemoveAll(s.path(r))
	case w == paused && !now.Paused:
		return r.change("pause", func(now state) bool { return now.Paused || now.Restarting || !now.Running })
	case w == unpaused && now.Paused:
		return r.change("unpause", func(now state) bool { return !now.Paused })
	}
	return nil
}

// state takes a container for ended if its daemon has gone, and no process of it is left.
func (r record) state() (state, error) {
	found, err := r.Daemon.inspect(r.ID)
	if errors.Is(err, errNotFound) || errors.Is(err, errNoDaemon) && len(r.pids()) == 0 {
		return state{}, nil
	}
	return found.State, err
}

// change asks for an action. A refusal is no error if it has become needless meanwhile.
func (r record) change(action string, needless func(state) bool) error {
	err := r.Daemon.call("POST", "/containers/"+r.ID+"/"+action, nil, nil)
	if err != nil {
		if now, unknown := r.state(); unknown == nil && needless(now) {
			return nil
		}
	}
	return err
}
