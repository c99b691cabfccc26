package store

import (
	"slices"
	"time"

	"sublet/internal/format/sqlite"
	"sublet/internal/model/timeline"
)

// Expired returns the time whose history the machine may no longer keep. A trace
// ages as though it had ended when it was imported, or an old one would be of no use.
func (m Machine) Expired(retention time.Duration, now time.Time) timeline.Spans {
	expired := timeline.Spans{}.Append(timeline.Span{Start: timeline.Always().Start, End: now.Add(-retention)})
	if m.Imported.IsZero() || m.TraceEnd.After(m.Imported) {
		return expired
	}
	spared := timeline.Span{Start: m.TraceEnd.Add(now.Sub(m.Imported) - retention), End: m.TraceEnd}
	return expired.Minus(timeline.Spans{}.Append(spared))
}

// expireBatch is how many machines are trimmed in one commit, so that no report
// waits long.
const expireBatch = 20

// Expire erases what has outlived the retention period: history, the status of a
// machine that has been silent so long, reservations, and the audit log.
func (f *Fleet) Expire(retention time.Duration, now time.Time) error {
	inventory, err := f.Inventory()
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(inventory.Machines, expireBatch) {
		err := f.commits.do(func(tx sqlite.Querier) error {
			for _, machine := range batch {
				for _, window := range machine.Expired(retention, now) {
					if err := sqlite.SetsOf(machine.ID).Erase(tx, window); err != nil {
						return err
					}
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	horizon := now.Add(-retention)
	return f.edit(func(tx sqlite.Querier) error {
		if err := exec(tx, "UPDATE machines SET status = '' WHERE status != '' AND seen_ns < ?", sqlite.Instant{&horizon}); err != nil {
			return err
		}
		if err := exec(tx, "DELETE FROM image_requests WHERE at_ns < ?", sqlite.Instant{&horizon}); err != nil {
			return err
		}
		const oldEntries = "DELETE FROM audit WHERE at_ns < ? OR NOT probe AND id <= (SELECT max(id) FROM audit) - ?"
		if err := exec(tx, oldEntries, sqlite.Instant{&horizon}, maxAuditEntries); err != nil {
			return err
		}
		return exec(tx, "DELETE FROM reservations WHERE end_ns < ?", sqlite.Instant{&horizon})
	})
}
