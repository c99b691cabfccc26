package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"sublet/internal/format/sqlite"
	"sublet/internal/host/atomicfile"
)

// Backup writes the database as it is at one moment to a private file, while others go
// on using it. A file that was there is replaced only by a whole copy. The folder also
// gets a copy of the erasure log, which later erasures are added to.
func (f *Fleet) Backup(path string) error {
	old, err := os.Stat(path)
	for _, own := range []string{f.db.Path, f.db.Path + "-wal", f.db.Path + "-shm"} {
		if live, liveErr := os.Stat(own); err == nil && liveErr == nil && os.SameFile(old, live) {
			return fmt.Errorf("%s is the hub's own database; choose another name for the copy", path)
		}
	}
	if err == nil && !old.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file; name the file that the copy should have", path)
	}
	if err == nil && old.Size() > 0 && !isBackup(path) {
		return fmt.Errorf("%s is not a backup of a hub, so it is left as it is; choose another name, or remove it first", path)
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return err
	}
	err = atomicfile.Write(path, 0o600, func(draft *os.File) error {
		return errors.Join(f.copyErasureLog(dir), f.copyTo(draft.Name()))
	})
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return nil
}

func (f *Fleet) copyErasureLog(dir string) error {
	return f.commits.do(func(tx *sqlite.Tx) {
		name, _, erasures := logRecords(tx)
		addFolder(tx, folder{dir, backups})
		if !tx.Failed() {
			tx.Fail(appendErasures(dir, name, os.O_CREATE, erasures))
		}
	})
}

func (f *Fleet) copyTo(path string) error {
	if _, err := f.readers.Exec("VACUUM INTO ?", path); err != nil {
		return err
	}
	copied, err := sqlite.Connect(path, 1)
	if err != nil {
		return err
	}
	_, err = copied.Exec("UPDATE folders SET use = ? WHERE use = ?", formerHome, home)
	return errors.Join(err, copied.Close())
}

// isBackup reads SQLite's header. A database that a hub has opened is in WAL mode, and
// a backup is not.
func isBackup(path string) bool {
	const writeVersion, applicationID, rollbackMode = 18, 68, 1
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	var header [100]byte
	_, err = io.ReadFull(file, header[:])
	return err == nil && header[writeVersion] == rollbackMode && binary.BigEndian.Uint32(header[applicationID:]) == fleetID
}
