package sqlite

import (
	"database/sql"
	"database/sql/driver"
	"fmt"
	"time"
)

// Querier runs statements.
type Querier interface {
	Exec(query string, args ...any) (sql.Result, error)
	Query(query string, args ...any) (*sql.Rows, error)
}

// Tx runs the statements of one transaction, and remembers the first error. From then on it
// runs none, and its queries find no rows. That matters on a full disk, where SQLite may end
// the transaction by itself and would then commit each later statement alone.
type Tx struct {
	on  Querier
	err error
}

// Run calls work, and returns its first error. The caller begins and ends the transaction.
func Run(on Querier, work func(*Tx)) error {
	tx := &Tx{on: on}
	work(tx)
	return tx.err
}

// Fail makes the transaction fail with err, unless that is nil or it has failed already.
func (tx *Tx) Fail(err error) {
	if tx.err == nil {
		tx.err = err
	}
}

// Failed reports whether there has been an error. Work must ask before it has an effect
// outside the database.
func (tx *Tx) Failed() bool { return tx.err != nil }

// Exec runs a statement.
func (tx *Tx) Exec(query string, args ...any) {
	if tx.err == nil {
		_, tx.err = tx.on.Exec(query, args...)
	}
}

// Rows scans each of a query's rows into the fields, and yields after each.
func (tx *Tx) Rows(fields []any, query string, args ...any) func(yield func() bool) {
	return func(yield func() bool) {
		if tx.Failed() {
			return
		}
		rows, err := tx.on.Query(query, args...)
		if err != nil {
			tx.Fail(err)
			return
		}
		defer func() { tx.Fail(rows.Close()) }()
		for rows.Next() {
			tx.Fail(rows.Scan(fields...))
			if tx.Failed() || !yield() {
				return
			}
		}
		tx.Fail(rows.Err())
	}
}

// Find scans a query's first row into the fields, and reports whether there was one.
func (tx *Tx) Find(fields []any, query string, args ...any) bool {
	for range tx.Rows(fields, query, args...) {
		return true
	}
	return false
}

// Get is Find for a row that must be there.
func (tx *Tx) Get(fields []any, query string, args ...any) {
	if !tx.Find(fields, query, args...) {
		tx.Fail(sql.ErrNoRows)
	}
}

// Value is Get for a query with one column.
func Value[T any](tx *Tx, query string, args ...any) (value T) {
	tx.Get([]any{&value}, query, args...)
	return value
}

// All returns a value for each of a query's rows, which is scanned into its fields.
func All[T any](tx *Tx, fields func(*T) []any, query string, args ...any) (values []T) {
	var value T
	for range tx.Rows(fields(&value), query, args...) {
		values = append(values, value)
	}
	return values
}

// Instant stores a time as Unix nanoseconds, and the zero time as 0.
type Instant struct{ *time.Time }

// Value implements driver.Valuer.
func (i Instant) Value() (driver.Value, error) { return Nanos(*i.Time), nil }

// Nanos returns the number that an Instant stores for a time.
func Nanos(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixNano()
}

// Scan implements sql.Scanner.
func (i Instant) Scan(value any) error {
	count, ok := value.(int64)
	if !ok {
		return fmt.Errorf("%w: a time is stored as %T", errDamaged, value)
	}
	*i.Time = time.Time{}
	if count != 0 {
		*i.Time = time.Unix(0, count)
	}
	return nil
}
