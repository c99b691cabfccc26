package store

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"sublet/internal/format/sqlite"
)

// The ledger is a file of the fleet's erasures, one to a line, that is only added to.
// One stands beside the database, and a copy in each folder that has had a backup.
const (
	ledgerPattern = "erasures-*.jsonl"
	ledgerVersion = 1
)

type ledgerLine struct {
	Version int `json:"version"`
	erasure
}

// folder is one that holds a ledger.
type folder struct{ path, use string }

const home, formerHome, backups = "home", "former", "backups"

// ledgerPlaces returns what the database knows of the erasure log: the file's name, the
// folders that have it, and the erasures that it should hold.
func ledgerPlaces(tx sqlite.Querier) (name string, folders []folder, stored []erasure, err error) {
	var family uint32
	if err := tx.QueryRow("SELECT family FROM fleet").Scan(&family); err != nil {
		return "", nil, nil, err
	}
	folders, err = all(tx, func(f *folder) []any { return []any{&f.path, &f.use} }, "SELECT path, use FROM folders")
	stored, listErr := all(tx, (*erasure).fields, "SELECT name, kind, at_ns, mark_ns FROM erasures ORDER BY at_ns")
	return fmt.Sprintf("erasures-%08x.jsonl", family), folders, stored, errors.Join(err, listErr)
}

// parseLedger skips a line that a crash has torn, since its erasure was never confirmed.
func parseLedger(text []byte) (noted []erasure, err error) {
	for row := range bytes.Lines(text) {
		var line ledgerLine
		if json.Unmarshal(row, &line) != nil {
			continue
		}
		if line.Version != ledgerVersion || !slices.Contains([]erasureKind{revoked, forgotten, erased, removed}, line.Kind) {
			return nil, errors.New("a newer sublet wrote it; upgrade sublet")
		}
		noted = append(noted, line.erasure)
	}
	return noted, nil
}

// lacking returns the erasures that are not in known.
func lacking(erasures, known []erasure) []erasure {
	has := make(map[erasure]bool, len(known))
	for _, e := range known {
		has[e] = true
	}
	return slices.DeleteFunc(slices.Clone(erasures), func(e erasure) bool { return has[e] })
}

// addToLedger appends the erasures that a folder's ledger lacks. The flag may be os.O_CREATE.
func addToLedger(dir, name string, flag int, erasures []erasure) error {
	// Root may be working in the hub's folder, and must follow no link out of it.
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	file, err := root.OpenFile(name, os.O_RDWR|os.O_APPEND|flag, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	text, err := io.ReadAll(file)
	noted, parseErr := parseLedger(text)
	if err = errors.Join(err, parseErr); err != nil {
		return err
	}
	var more bytes.Buffer
	if len(text) > 0 && !bytes.HasSuffix(text, []byte("\n")) {
		more.WriteByte('\n')
	}
	for _, e := range lacking(erasures, noted) {
		_ = json.NewEncoder(&more).Encode(ledgerLine{ledgerVersion, e})
	}
	_, err = more.WriteTo(file)
	return errors.Join(err, file.Sync())
}

// writeLedger brings the ledger up to date, and those of its copies that can be reached.
// The transaction keeps other processes out meanwhile.
func (f *Fleet) writeLedger(tx sqlite.Querier) error {
	name, folders, erasures, err := ledgerPlaces(tx)
	if err != nil {
		return err
	}
	for _, each := range folders {
		if each.use == backups {
			_ = addToLedger(each.path, name, 0, erasures)
		}
	}
	if err := addToLedger(f.Dir(), name, os.O_CREATE, erasures); err != nil {
		return fmt.Errorf("cannot write %s: %w", name, err)
	}
	return nil
}

// catchUp carries out the erasures that came after the database was copied. They are
// in its own folder's ledgers or, if it has been moved here, in the folders that it knew.
func (f *Fleet) catchUp() error {
	var (
		name    string
		folders []folder
		stored  []erasure
	)
	if err := f.readers.Look(func(tx *sql.Tx) (err error) {
		name, folders, stored, err = ledgerPlaces(tx)
		return err
	}); err != nil {
		return err
	}
	own, _ := fs.Glob(os.DirFS(f.Dir()), ledgerPattern)
	var noted []erasure
	for _, each := range own {
		more, err := readLedger(filepath.Join(f.Dir(), each))
		if err != nil {
			return err
		}
		noted = append(noted, more...)
	}
	found := slices.Contains(own, name)
	atHome := found && slices.Contains(folders, folder{f.Dir(), home})
	for i := 0; i < len(folders) && !atHome; i++ {
		more, err := readLedger(filepath.Join(folders[i].path, name))
		noted, found = append(noted, more...), found || err == nil
	}
	noted = lacking(noted, stored)
	if atHome && len(noted) == 0 {
		return nil
	}
	if !found && len(folders) > 0 {
		f.lostLedger = name
	}
	return f.undo(func(tx sqlite.Querier) (doubted []erasure, err error) {
		if err := exec(tx, "UPDATE folders SET use = ? WHERE use = ?", formerHome, home); err != nil {
			return nil, err
		}
		if f.lostLedger != "" {
			doubted, err = revocations(tx, time.Now(), "role != ?", agentRole)
		}
		return append(noted, doubted...), errors.Join(err, addFolder(tx, folder{f.Dir(), home}))
	})
}

func readLedger(path string) ([]erasure, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read what was erased and revoked: %w", err)
	}
	noted, err := parseLedger(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return noted, nil
}

func addFolder(tx sqlite.Querier, f folder) error {
	return exec(tx, "INSERT INTO folders VALUES (?, ?)", f.path, f.use)
}

// Doubt says what opening has done about a database whose ledger is nowhere to be found.
// It is empty for any other.
func (f *Fleet) Doubt() string {
	if f.lostLedger == "" {
		return ""
	}
	return fmt.Sprintf("This database is a copy, and %s, which lists what was erased and revoked since, is not in reach. "+
		"So all tokens but the agents' are revoked, and must be made anew. If you have that file, copy the backup to %s again, with the file beside it.", f.lostLedger, f.Dir())
}
