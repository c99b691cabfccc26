package pool

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"sublet/internal/engine/catalog"
	"sublet/internal/host/child"
	"sublet/internal/host/self"

	"github.com/gofrs/flock"
)

const (
	keeperName = "sublet-engine-keeper"

	// silence is how long the keeper waits for a beat. It is longer than a stall
	// that the agent notices, so an agent that was taken over always knows.
	silence = 6 * time.Second
	// handover bounds the wait for an earlier agent's keeper to leave.
	handover = 5 * time.Second
	// lastTry is how long a keeper that should go keeps trying to tell the engine.
	lastTry = time.Minute

	// beatBusy is a heartbeat, and beatDone says that the agent has left
	// nothing for the keeper to do.
	beatBusy, beatDone = '.', 'x'

	// tenureFile changes whenever an agent starts, which dismisses old keepers.
	tenureFile = "engine.tenure"
	// KeeperLock is the file in the state folder that a keeper holds a lock on.
	KeeperLock = "engine-keeper.lock"
)

// Keeper is the agent's hold on the process that withdraws the machine if the
// agent dies or hangs.
type Keeper struct {
	spec  KeeperSpec
	beats io.WriteCloser
	last  time.Time
}

// KeeperSpec is what a keeper is handed when it starts.
type KeeperSpec struct {
	StateDir   string
	Settings   catalog.Settings
	EvictAfter time.Duration
}

// KeeperRole is the program's part as an engine's keeper.
func KeeperRole() self.Role {
	return self.Role{Name: keeperName, Main: func([]string) int {
		signals := make(chan os.Signal, 1)
		signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
		input := bufio.NewReader(os.Stdin)
		var spec KeeperSpec
		if gob.NewDecoder(input).Decode(&spec) != nil {
			return 1
		}
		e, err := spec.Settings.Open(spec.StateDir)
		if err != nil || Keep(Options{Engine: e, EvictAfter: spec.EvictAfter}, spec.StateDir, input, signals) != nil {
			return 1
		}
		return 0
	}}
}

// StartKeeper dismisses any earlier keeper of the state folder, and starts a new one.
func StartKeeper(spec KeeperSpec) (*Keeper, error) {
	if err := DismissKeeper(spec.StateDir); err != nil {
		return nil, fmt.Errorf("cannot start the engine's keeper: %w", err)
	}
	k := &Keeper{spec: spec}
	return k, k.spawn()
}

// DismissKeeper tells the state folder's keeper, if there is one, to leave the engine
// and its jobs as they are, and waits a while for it to go.
func DismissKeeper(stateDir string) error {
	if err := os.WriteFile(filepath.Join(stateDir, tenureFile), []byte(rand.Text()), 0o600); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), handover)
	defer cancel()
	// A keeper that does not leave in time only ever withdraws the machine.
	earlier := flock.New(filepath.Join(stateDir, KeeperLock))
	_, _ = earlier.TryLockContext(ctx, 20*time.Millisecond)
	_ = earlier.Unlock()
	return nil
}

func (k *Keeper) spawn() error {
	cmd := self.Command(keeperName)
	child.Detach(cmd)
	beats, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return fmt.Errorf("cannot start the engine's keeper: %w", err)
	}
	k.beats = beats
	go func() { _ = cmd.Wait() }()
	return gob.NewEncoder(beats).Encode(k.spec)
}

// Beat tells the keeper that the agent is alive, and replaces one that has died.
func (k *Keeper) Beat() error {
	// At this pace, a pipe takes most of a day to fill behind a stopped keeper.
	if time.Since(k.last) < 900*time.Millisecond {
		return nil
	}
	k.last = time.Now()
	if _, err := k.beats.Write([]byte{beatBusy}); err != nil {
		return k.spawn()
	}
	return nil
}

// Close leaves the keeper to finish whatever the pool, in this state, has not.
func (k *Keeper) Close(state State) {
	if state.Agreed && state.Running+state.Frozen == 0 {
		_, _ = k.beats.Write([]byte{beatDone})
	}
	_ = k.beats.Close()
}

// Keep is the keeper. Whenever the beats stop, it freezes the jobs, withdraws the
// machine, and evicts in due time, until the beats resume, another agent starts,
// or nothing is left to do. After a signal it stays only to withdraw.
func Keep(o Options, stateDir string, input io.Reader, signals <-chan os.Signal) error {
	path := filepath.Join(stateDir, tenureFile)
	tenure, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	lock := flock.New(filepath.Join(stateDir, KeeperLock))
	_, _ = lock.TryLock()
	defer lock.Close()

	beats := listen(input)
	var acting *Pool
	for alive := true; alive; {
		var beat byte
		select {
		case beat, alive = <-beats:
			if acting != nil && alive {
				acting.Stop()
				acting = nil
			}
			if beat == beatDone {
				return nil
			}
		case <-time.After(silence):
		}
		if beat == 0 && acting == nil {
			acting = Start(o)
		}
	}
	defer acting.Stop()

	var dismissed time.Time
	for ; ; time.Sleep(100 * time.Millisecond) {
		current, err := os.ReadFile(path)
		if err == nil && string(current) != string(tenure) {
			return nil
		}
		if dismissed.IsZero() && (len(signals) > 0 || errors.Is(err, os.ErrNotExist)) {
			dismissed = time.Now()
		}
		state := acting.State()
		if state.Agreed && (state.Running+state.Frozen == 0 || !dismissed.IsZero()) {
			return nil
		}
		if !dismissed.IsZero() && time.Since(dismissed) > lastTry {
			return state.Failure
		}
	}
}

// listen passes on each byte, and closes its channel at the end of the input.
func listen(input io.Reader) <-chan byte {
	beats := make(chan byte)
	go func() {
		defer close(beats)
		for beat := []byte{0}; ; beats <- beat[0] {
			if _, err := io.ReadFull(input, beat); err != nil {
				return
			}
		}
	}()
	return beats
}
