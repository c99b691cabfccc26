package format

import (
	"strings"
	"testing"

	"sublet/internal/format/table"
)

const (
	watchEvents = `[
{"timestamp": "2025-07-01T13:00:00+00:00", "duration": 600, "data": {"status": "not-afk"}},
{"timestamp": "2025-07-01T10:00:00.250+00:00", "duration": 3599.75, "data": {"status": "afk"}},
{"timestamp": "2025-07-01T09:00:00+00:00", "duration": 3600, "data": {"status": "not-afk"}},
{"timestamp": "2025-07-01T09:00:00+00:00", "duration": 1800, "data": {"status": "not-afk"}}]`
	watchExport = `{"buckets": {
"aw-watcher-window_pc": {"hostname": "pc", "data": {"a": [{"b": [1]}]}, "events": [{"timestamp": "2025-07-01T08:00:00Z", "duration": 5, "data": {"title": "x"}}]},
"aw-watcher-afk_pc": {"name": null, "events": ` + watchEvents + `, "hostname": "pc"}}}`
)

func TestTimeThatActivityWatchDidNotWatchIsAGap(t *testing.T) {
	const presences, gaps = "pc 07-01 09:00:00 07-01 10:00:00\npc 07-01 13:00:00 07-01 13:10:00", "pc 07-01 11:00:00 07-01 13:00:00"
	expectRead(t, watchExport, table.Options{}, presences, gaps, "1 row skipped: events of other watchers")
	expectRead(t, watchEvents, table.Options{Machine: "pc"}, presences, gaps)
	expectRead(t, strings.ReplaceAll(watchExport, `"pc"`, `"pc "`), table.Options{}, presences, gaps)
	expectRead(t, watchEvents, table.Options{Machine: " pc"}, presences, gaps)
	expectRefusal(t, watchExport[:300], table.Options{}, "cut short")
	expectRefusal(t, watchExport+watchExport, table.Options{}, "more follows")
	expectRefusal(t, strings.ReplaceAll(watchExport, "status", "app"), table.Options{}, "no event of aw-watcher-afk")
	expectRefusal(t, strings.Replace(watchExport, "600", "1e300", 1), table.Options{}, "more than a year")
}

func FuzzActivityWatch(f *testing.F) { fuzzPresence(f, "activitywatch", watchExport, watchEvents) }
