package sqlite

import (
	"errors"
	"os"
	"testing"
)

func connect(t *testing.T) *DB {
	t.Helper()
	t.Chdir(t.TempDir())
	db, err := Connect("relative.db", 1)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	if _, err := db.Exec("CREATE TABLE numbers (n INTEGER UNIQUE)"); err != nil {
		t.Fatal(err)
	}
	return db
}

func TestARelativePathStartsInTheWorkingFolder(t *testing.T) {
	connect(t)
	if _, err := os.Stat("relative.db"); err != nil {
		t.Error(err)
	}
}

// With no transaction around them, the statements are committed one by one, as they are
// after SQLite has rolled back for a full disk.
func TestNoStatementRunsAfterOneHasFailed(t *testing.T) {
	db, later := connect(t), errors.New("a later error")
	err := Run(db, func(tx *Tx) {
		tx.Exec("INSERT INTO numbers VALUES (1)")
		tx.Exec("INSERT INTO numbers VALUES (1)")
		tx.Exec("INSERT INTO numbers VALUES (2)")
		Value[int](tx, "INSERT INTO numbers VALUES (3) RETURNING n")
		tx.Fail(later)
	})
	if err == nil || errors.Is(err, later) {
		t.Errorf("the error is %v, and not the first", err)
	}
	var sum int
	if err := db.Look(func(tx *Tx) { sum = Value[int](tx, "SELECT sum(n) FROM numbers") }); err != nil || sum != 1 {
		t.Errorf("the stored numbers add up to %d: %v", sum, err)
	}
}
