package agent

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	"sublet/internal/host/sensor"
	"sublet/internal/host/workingset"
	"sublet/internal/host/workingset/peruser"
)

const (
	// A system agent keeps a folder of snapshots, and any other agent one file.
	snapshotFile, snapshotFolder = "snapshot", "snapshots"

	// A home folder can be any size, and nobody asked for all of it. What the
	// owner named is worth more time.
	homeBudget  = 2 * time.Second
	namedBudget = time.Minute
)

// Scope returns what a snapshot covers: the owner's processes, and the cached
// files under keep, or else under the home folder. A budget of zero is chosen
// to suit.
func Scope(keep []string, budget time.Duration) workingset.Scope {
	scope := workingset.Scope{Owner: true, Keep: keep, Budget: namedBudget}
	if len(keep) == 0 {
		scope.Budget = homeBudget
		if home, err := os.UserHomeDir(); err == nil {
			scope.Keep = []string{home}
		}
	}
	if budget > 0 {
		scope.Budget = budget
	}
	return scope
}

func (a *agent) scope() workingset.Scope {
	scope := Scope(a.Keep, a.SnapshotBudget)
	scope.Owner, scope.Exclude = !a.Scripted, a.guest.owns()
	if a.System {
		// With no --keep, each user has their own home folder, and not root's.
		scope.Keep = a.Keep
	}
	return scope
}

// Memory keeps the snapshot of the owner's memory. Any goroutine may call its methods.
// A snapshot that comes with an error is nil.
type Memory interface {
	// Take makes a snapshot and stores it.
	Take(context.Context, workingset.Scope) (Snapshot, error)
	// Load returns the stored snapshot, or an error that matches fs.ErrNotExist.
	Load() (Snapshot, error)
	// Discard removes the stored snapshot.
	Discard()
}

// Snapshot says which pages were in memory. workingset gives each method's contract.
type Snapshot interface {
	Summary() workingset.Summary
	Missing(context.Context) (bytes int64, err error)
	Restore(context.Context, workingset.Options) (workingset.Report, error)
}

func (a *agent) openMemory(sensors *sensor.Set) Memory {
	if a.System {
		return allUsersMemory{peruser.Store{Dir: filepath.Join(a.StateDir, snapshotFolder), Logins: sensors.Logins}}
	}
	return ownMemory{filepath.Join(a.StateDir, snapshotFile)}
}

// ownMemory is that of the agent's own user, whose snapshot is one file.
type ownMemory struct{ path string }

func (m ownMemory) Take(ctx context.Context, scope workingset.Scope) (Snapshot, error) {
	defer debug.FreeOSMemory()
	taken, err := workingset.Take(ctx, scope)
	if err == nil {
		err = taken.Save(m.path)
	}
	return orNone(ownSnapshot{taken}, err)
}

func (m ownMemory) Load() (Snapshot, error) {
	loaded, err := workingset.Load(m.path)
	return orNone(ownSnapshot{loaded}, err)
}

func (m ownMemory) Discard() { _ = os.RemoveAll(m.path) }

// ownSnapshot is restored by the agent's own process.
type ownSnapshot struct{ *workingset.Snapshot }

func (s ownSnapshot) Restore(ctx context.Context, opts workingset.Options) (workingset.Report, error) {
	return workingset.Restore(ctx, s.Snapshot, opts)
}

// allUsersMemory is a system agent's, which has a snapshot for each user.
type allUsersMemory struct{ peruser.Store }

func (m allUsersMemory) Take(ctx context.Context, scope workingset.Scope) (Snapshot, error) {
	return orNone(m.Store.Take(ctx, scope))
}

func (m allUsersMemory) Load() (Snapshot, error) { return orNone(m.Store.Load()) }
func (m allUsersMemory) Discard()                { _ = os.RemoveAll(m.Dir) }

// orNone makes the snapshot that comes with an error nil.
func orNone(s Snapshot, err error) (Snapshot, error) {
	if err != nil {
		return nil, err
	}
	return s, nil
}

// eraseSnapshots removes what names the owner's files.
func eraseSnapshots(stateDir string) error {
	return errors.Join(os.RemoveAll(filepath.Join(stateDir, snapshotFile)), os.RemoveAll(filepath.Join(stateDir, snapshotFolder)))
}
