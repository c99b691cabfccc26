package presence

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"sublet/internal/format/fileio"
	"sublet/internal/format/table"

	_ "modernc.org/sqlite" // The driver.
)

const (
	sqliteMagic = "SQLite format 3\x00"
	// The types of row in wtmpdb.h.
	wtmpdbBoot  = 1
	wtmpdbLogin = 3
	// wtmpdbTimeout ends a query that a damaged file has made endless.
	wtmpdbTimeout = time.Minute
)

// unattendedServices are PAM's, whose sessions have nobody behind them.
var unattendedServices = []string{"cron", "crond", "atd", "systemd-user", "gdm-launch-environment", "lightdm-greeter", "sddm-greeter"}

func sniffWtmpdb(in *table.Input) bool { return strings.HasPrefix(in.Head, sqliteMagic) }

func readWtmpdb(in *table.Input, b *Builder) error {
	rows, err := wtmpdbRows(in)
	if err != nil {
		return fmt.Errorf("%s: %w", in.Name, err)
	}
	m, err := b.machine("")
	if err != nil {
		return err
	}
	if in.Zone == nil {
		in.Summary.Notef(noZoneNote)
	}
	return addLastRows(m, rows)
}

// wtmpdbRows returns the rows as last would list them, the last written first. SQLite
// reads a copy, since the input may be packed or come from a pipe.
func wtmpdbRows(in *table.Input) (rows []lastRow, err error) {
	copied, err := os.CreateTemp("", "sublet-wtmpdb-")
	if err != nil {
		return nil, err
	}
	defer os.Remove(copied.Name())
	_, err = io.Copy(copied, in)
	if err = errors.Join(err, copied.Close()); err != nil {
		return nil, fileio.ReadError(err)
	}
	db, err := sql.Open("sqlite", "file:"+url.PathEscape(copied.Name())+"?immutable=1")
	if err != nil {
		return nil, err
	}
	defer db.Close()
	ctx, cancel := context.WithTimeout(context.Background(), wtmpdbTimeout)
	defer cancel()
	found, err := db.QueryContext(ctx, `SELECT ID, Type, User, Login, coalesce(Logout, 0), coalesce(TTY, ''), coalesce(Service, '') FROM wtmp ORDER BY ID DESC`)
	if err != nil {
		return nil, fmt.Errorf("this SQLite database is damaged, or is not wtmpdb's (%w); if it is ActivityWatch's, export its buckets", err)
	}
	defer found.Close()
	for found.Next() {
		if len(rows) == maxLastRows {
			return nil, errTooManyLogins
		}
		row, err := wtmpdbRow(in, found)
		if err != nil {
			return nil, fmt.Errorf("row %d: %w", row.line, err)
		}
		rows = append(rows, row)
	}
	return rows, found.Err()
}

func wtmpdbRow(in *table.Input, found *sql.Rows) (row lastRow, err error) {
	var (
		kind             int
		account, service string
		login, logout    int64
	)
	if err := found.Scan(&row.line, &kind, &account, &login, &logout, &row.terminal, &service); err != nil {
		return row, err
	}
	// The microseconds are dropped, as last does.
	row.start, row.end, row.exact = time.Unix(login/1e6, 0).UTC(), time.Unix(logout/1e6, 0).UTC(), true
	if row.closed = table.CheckYear(row.end) == nil; !row.closed {
		row.cause = "still"
	}
	switch {
	case kind == wtmpdbBoot:
		row.role = lastBoot
	case kind != wtmpdbLogin:
		row.role = lastOther
	case isService(in, account) || slices.Contains(unattendedServices, service):
		row.role = lastService
	}
	return row, nil
}
