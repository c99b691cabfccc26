package store

import (
	"cmp"
	"context"
	"database/sql"
	"sync"

	"sublet/internal/format/sqlite"
)

// all returns a query's rows, each scanned into the fields of a new value.
func all[T any](tx sqlite.Querier, fields func(*T) []any, query string, args ...any) ([]T, error) {
	rows, err := tx.Query(query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var values []T
	for rows.Next() {
		var value T
		if err := rows.Scan(fields(&value)...); err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, rows.Err()
}

// found turns a statement that changed no row into ErrNotFound.
func found(result sql.Result, err error) error {
	if err != nil {
		return err
	}
	if changed, err := result.RowsAffected(); err != nil || changed > 0 {
		return err
	}
	return ErrNotFound
}

// one returns the first of some rows, or ErrNotFound if there is none.
func one[T any](rows []T, err error) (first T, _ error) {
	if err != nil || len(rows) == 0 {
		return first, cmp.Or(err, ErrNotFound)
	}
	return rows[0], nil
}

// lookUp is all, outside any transaction.
func lookUp[T any](f *Fleet, fields func(*T) []any, query string, args ...any) ([]T, error) {
	values, err := all(f.lookups, fields, query, args...)
	return values, f.db.Explain(err)
}

// exec runs a statement whose result is of no interest.
func exec(tx sqlite.Querier, query string, args ...any) error {
	_, err := tx.Exec(query, args...)
	return err
}

// statements is a querier that compiles each statement once. Compiling takes
// longer than running the statements of a report.
type statements struct {
	on interface {
		PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
		QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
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

func (s *statements) QueryRow(query string, args ...any) *sql.Row {
	statement, err := s.compile(query)
	if err != nil {
		// Only database/sql can make a row that holds the error.
		return s.on.QueryRowContext(context.Background(), query, args...)
	}
	return statement.QueryRow(args...)
}
