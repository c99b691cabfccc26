package workingset

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestASnapshotLeavesTheLocksOnTheAgentsDatabases(t *testing.T) {
	dir := t.TempDir()
	// A snapshot does drop the lock on any other file, which shows that it came by.
	for name, wantLocked := range map[string]bool{"queue.db": true, "history.db-shm": true, "other": false} {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte("data"), 0o600); err != nil {
			t.Fatal(err)
		}
		file := must(os.OpenFile(path, os.O_RDWR, 0))
		defer file.Close()
		lock := unix.Flock_t{Type: unix.F_WRLCK}
		if err := unix.FcntlFlock(file.Fd(), unix.F_SETLK, &lock); err != nil {
			t.Fatal(err)
		}
		must(Restore(t.Context(), must(Take(t.Context(), Scope{Keep: []string{dir}})), Options{}))
		// An open file's lock conflicts with the process's own record lock.
		if err := unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, &lock); err != nil || (lock.Type == unix.F_WRLCK) != wantLocked {
			t.Errorf("%s has the lock %+v (%v)", name, lock, err)
		}
	}
}
