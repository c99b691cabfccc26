package store

import (
	"cmp"
	"context"
	"database/sql"
	"sync"

	"sublet/internal/format/sqlite"
)

// changeExisting runs a statement, and fails with ErrNotFound if that changes no row.
func changeExisting(tx *sqlite.Tx, query string, args ...any) {
	tx.Exec(query, args...)
	if sqlite.Value[int](tx, "SELECT changes()") == 0 {
		tx.Fail(ErrNotFound)
	}
}

// one returns the first of some rows, or ErrNotFound if there is none.
func one[T any](rows []T, err error) (first T, _ error) {
	if err != nil || len(rows) == 0 {
		return first, cmp.Or(err, ErrNotFound)
	}
	return rows[0], nil
}

// lookUp is sqlite.All, outside any transaction.
func lookUp[T any](f *Fleet, fields func(*T) []any, query string, args ...any) (values []T, err error) {
	err = sqlite.Run(f.lookups, func(tx *sqlite.Tx) { values = sqlite.All(tx, fields, query, args...) })
	return values, f.db.Explain(err)
}

// lookUpValue is sqlite.Value, outside any transaction.
func lookUpValue[T any](f *Fleet, query string, args ...any) (value T, err error) {
	err = sqlite.Run(f.lookups, func(tx *sqlite.Tx) { value = sqlite.Value[T](tx, query, args...) })
	return value, f.db.Explain(err)
}

// statements is a querier that compiles each statement once. Compiling takes
// longer than running the statements of a report.
type statements struct {
	on interface {
		PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
	}
	compiled sync.Map
}

func (s *statements) compile(query string) (*sql.Stmt, error) {
	if known, ok := s.compiled.Load(query); ok {
		return known.(*sql.Stmt), nil
	}
	statement, err := s.on.PrepareContext(context.Background(), query)
	if err != nil {
		return nil, err
	}
	if known, raced := s.compiled.LoadOrStore(query, statement); raced {
		return known.(*sql.Stmt), statement.Close()
	}
	return statement, nil
}

func (s *statements) close() {
	for _, statement := range s.compiled.Range {
		_ = statement.(*sql.Stmt).Close()
	}
}

func (s *statements) Exec(query string, args ...any) (sql.Result, error) {
	statement, err := s.compile(query)
	if err != nil {
		return nil, err
	}
	return statement.Exec(args...)
}

func (s *statements) Query(query string, args ...any) (*sql.Rows, error) {
	statement, err := s.compile(query)
	if err != nil {
		return nil, err
	}
	return statement.Query(args...)
}
