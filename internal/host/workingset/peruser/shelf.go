// Package peruser takes and restores a snapshot for each user of a machine, on
// behalf of root.
//
// All of the work is done in child processes, two for each user. One has that
// user's rights and no others, and is the only one to follow a path. The other
// stays root, because Yama lets nobody else reach a process's memory, and reads
// only what the kernel says of that user's processes.
package peruser

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"sublet/internal/host/workingset"
)

// Shelf is a folder of snapshots, with a folder for each user that is named by
// their number.
type Shelf struct {
	Dir string
	// Logins returns when the oldest login of each user now logged in began.
	Logins func() (map[int]time.Time, error)
}

// Snapshot is all that a shelf holds.
type Snapshot struct {
	shelf   Shelf
	summary workingset.Summary
}

var halfNames = map[workingset.Half]string{workingset.OnlyMemory: "memory", workingset.OnlyFiles: "files"}

func (s Shelf) folder(user int) string { return filepath.Join(s.Dir, strconv.Itoa(user)) }

func (s Shelf) path(e errand) string { return filepath.Join(s.folder(e.User), halfNames[e.Half]) }

// errands returns both halves for each user. Root's own processes, among which
// is often the X server, may hold anybody's files, so only their memory counts.
func errands(users []int, model errand) (all []errand) {
	for _, model.User = range users {
		model.Half = workingset.OnlyMemory
		all = append(all, model)
		if model.Half = workingset.OnlyFiles; model.User != 0 {
			all = append(all, model)
		}
	}
	return all
}

// Take replaces what the shelf holds. Of the scope it uses Exclude, Budget and
// Keep, which is each user's home folder if it is empty.
func (s Shelf) Take(ctx context.Context, scope workingset.Scope) (*Snapshot, error) {
	logins, err := s.Logins()
	if err != nil {
		return nil, fmt.Errorf("cannot tell who is logged in: %w", err)
	}
	if err := os.RemoveAll(s.Dir); err != nil {
		return nil, err
	}
	users := []int{0}
	for user := range logins {
		users = append(users, user)
	}
	slices.Sort(users)
	model := errand{Task: take, Keep: scope.Keep, Budget: scope.Budget, Exclude: excluded(scope.Exclude)}
	ctx, cancel := context.WithTimeoutCause(ctx, 2*scope.Budget+takeSlack, errOverdue)
	defer cancel()
	total, err := s.runAll(ctx, errands(slices.Compact(users), model), workingset.Options{})
	if err != nil {
		return nil, err
	}
	return &Snapshot{s, total.Summary}, nil
}

// Load returns what an earlier Take left, with an empty summary.
func (s Shelf) Load() (*Snapshot, error) {
	if _, err := os.Stat(s.Dir); err != nil {
		return nil, err
	}
	return &Snapshot{shelf: s}, nil
}

func (s Shelf) users() (users []int) {
	entries, _ := os.ReadDir(s.Dir)
	for _, entry := range entries {
		if user, err := strconv.Atoi(entry.Name()); err == nil {
			users = append(users, user)
		}
	}
	return users
}

// Sweep deletes the snapshot of each user who has logged out since it was
// taken, even if they have logged in again.
func (s Shelf) Sweep() error {
	users := slices.DeleteFunc(s.users(), func(user int) bool { return user == 0 })
	if len(users) == 0 {
		return nil
	}
	logins, err := s.Logins()
	if err != nil {
		return err
	}
	for _, user := range users {
		since, in := logins[user]
		if info, statErr := os.Stat(s.folder(user)); statErr == nil && (!in || since.After(info.ModTime())) {
			err = errors.Join(err, os.RemoveAll(s.folder(user)))
		}
	}
	return err
}

// Summary adds up the users' snapshots. Its skips have no examples.
func (s *Snapshot) Summary() workingset.Summary { return s.summary }

// Missing is workingset.Snapshot.Missing, for all users together.
func (s *Snapshot) Missing(ctx context.Context) (bytes int64, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, missingLimit, errOverdue)
	defer cancel()
	total, err := s.shelf.runAll(ctx, errands(s.shelf.users(), errand{Task: missing}), workingset.Options{})
	return total.Missing, err
}

// Restore is workingset.Restore, for all users together. One user's failure does not
// stop the others' restoring. The report's skips have no examples, and
// opts.Progress is not called. The other functions must be safe for concurrent use.
func (s *Snapshot) Restore(ctx context.Context, opts workingset.Options) (workingset.Report, error) {
	began := time.Now()
	ctx, cancel := context.WithTimeoutCause(ctx, restoreLimit, errOverdue)
	defer cancel()
	total, err := s.shelf.runAll(ctx, errands(s.shelf.users(), errand{Task: restore}), opts)
	total.Report.Duration = time.Since(began)
	return total.Report, err
}

// runAll runs errands side by side, so that a user who stops theirs holds up
// nobody else's.
func (s Shelf) runAll(ctx context.Context, all []errand, opts workingset.Options) (total outcome, err error) {
	var (
		running sync.WaitGroup
		mu      sync.Mutex
	)
	slots := make(chan struct{}, maxChildren)
	for _, e := range all {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			done, failure := s.run(ctx, e, opts)
			mu.Lock()
			defer mu.Unlock()
			total.add(done)
			err = cmp.Or(err, failure)
		})
	}
	running.Wait()
	return total, err
}
