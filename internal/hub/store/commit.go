package store

import (
	"context"
	"database/sql"
	"sync"
	"sync/atomic"

	"sublet/internal/format/sqlite"
)

// committer gathers the changes that arrive during one commit into the next, so
// that many callers share each wait for the disk.
type committer struct {
	db *sqlite.DB

	mu      sync.Mutex
	waiting []*change

	// committing guards the connection, and each change's outcome.
	committing sync.Mutex
	connection *sql.Conn
	tx         *statements
	// broken is set while commits fail.
	broken atomic.Bool
}

// newCommitter takes a connection of the database for itself.
func newCommitter(db *sqlite.DB) (*committer, error) {
	connection, err := db.Conn(context.Background())
	return &committer{db: db, connection: connection, tx: &statements{on: connection}}, db.Explain(err)
}

func (c *committer) close() error {
	c.committing.Lock()
	defer c.committing.Unlock()
	c.tx.close()
	return c.connection.Close()
}

type change struct {
	apply func(*sqlite.Tx)
	done  bool
	err   error
}

// do returns once all that apply did is on the disk, or none of it will be.
func (c *committer) do(apply func(*sqlite.Tx)) error {
	mine := &change{apply: apply}
	c.mu.Lock()
	c.waiting = append(c.waiting, mine)
	c.mu.Unlock()

	c.committing.Lock()
	defer c.committing.Unlock()
	if !mine.done {
		c.mu.Lock()
		group := c.waiting
		c.waiting = nil
		c.mu.Unlock()
		err := c.commit(group)
		c.broken.Store(err != nil)
		for _, each := range group {
			each.done = true
			if err != nil {
				each.err = err
			}
		}
	}
	return c.db.Explain(mine.err)
}

// commit applies each change in a savepoint, so that one that fails takes no
// other with it.
func (c *committer) commit(group []*change) (err error) {
	run := func(statement string) error {
		_, err := c.tx.Exec(statement)
		return err
	}
	if err := run("BEGIN IMMEDIATE"); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_ = run("ROLLBACK")
		}
	}()
	for _, each := range group {
		if err := run("SAVEPOINT change"); err != nil {
			return err
		}
		if each.err = sqlite.Run(c.tx, each.apply); each.err != nil && run("ROLLBACK TO change") != nil {
			// SQLite has rolled everything back, as it may for a full disk.
			return each.err
		}
		if err := run("RELEASE change"); err != nil {
			return err
		}
	}
	return run("COMMIT")
}

// purgeWAL waits for the commit under way, and then empties the write-ahead log.
func (c *committer) purgeWAL() error {
	c.committing.Lock()
	defer c.committing.Unlock()
	_, err := c.tx.Exec(sqlite.PurgeLog)
	return c.db.Explain(err)
}
