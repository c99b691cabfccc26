package queue

import (
	"cmp"
	"strings"
	"time"

	"sublet/internal/agent/control"
	"sublet/internal/format/sqlite"
	rules "sublet/internal/model/queue"
	"sublet/internal/model/timeline"
	"sublet/internal/model/user"
)

// News counts one user's jobs that ended after a time, with all that they have left, and
// says when the last of those ended. A failed job with no name is named by its command.
func (s *Store) News(who user.ID, since time.Time) (news Summary, through time.Time, err error) {
	const ended = "uid = ? AND state = ? AND ended_ns > ?"
	through = since
	err = s.Look(func(tx Tx) {
		all := tx.Summary(control.Caller{User: who})
		news = Summary{Waiting: all.Waiting, Running: all.Running, Frozen: all.Frozen}
		for _, state := range []State{Done, Failed} {
			var (
				count int
				last  time.Time
			)
			into := []any{&count, sqlite.Instant{Time: &last}}
			for range tx.sql.Rows(into, "SELECT count(*), coalesce(max(ended_ns), 0) FROM jobs WHERE "+ended, who, state, sqlite.Nanos(since)) {
				news.Add(state, count)
				through = timeline.Later(through, last)
			}
		}
		// The first to fail is the likeliest cause of the others.
		for _, job := range tx.jobs("WHERE "+ended+" ORDER BY ended_ns, id LIMIT ?", who, Failed, sqlite.Nanos(since), failuresShown) {
			news.Failures = append(news.Failures, rules.FailedJob{ID: job.ID, Name: cmp.Or(job.Name, strings.Join(job.Command, " ")), Reason: job.Reason})
		}
	})
	return news, through, err
}
