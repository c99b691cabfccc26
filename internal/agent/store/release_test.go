package store

import (
	"maps"
	"path/filepath"
	"testing"
	"testing/fstest"
	"time"

	"sublet/internal/format/sqlite"
	"sublet/internal/model/lease"
)

// released makes a database of the first format, which has had only its first step.
func released(t *testing.T, path string, id int32, step string, read func(string) ([]byte, error), rows string) {
	text, err := read(step)
	must(t, err)
	db, err := sqlite.Open(path, sqlite.Schema{ID: id, Steps: fstest.MapFS{step: {Data: text}}}, "normal")
	must(t, err)
	_, err = db.Exec(rows)
	must(t, err)
	must(t, db.Close())
}

func TestAHistoryOfTheFirstFormatOpensWhole(t *testing.T) {
	dir := t.TempDir()
	released(t, filepath.Join(dir, HistoryFile), historyID, "schema/001_history.sql", historySteps.ReadFile, `
		INSERT INTO spans VALUES (0, 'presence', 10e9, 20e9), (0, 'watched', 20e9, 30e9), (0, 'offered', 22e9, 30e9);
		UPDATE memo SET returns = 3, predicted = 2;
		UPDATE outbox SET changed_ns = 10e9, serial = 7, acknowledged = 7, forgotten_ns = 5e9`)
	s := opened(t, dir)
	past, err := s.History(time.Time{})
	must(t, err)
	saved, err := s.SavedState()
	must(t, err)
	upload, err := s.Unsent(10)
	must(t, err)
	if got := show(past); got != "presence 10-20; " || saved != (SavedState{Returns: 3, Predicted: 2, UnusedReturns: 3, UnusedPredicted: 2}) {
		t.Errorf("%s, %+v", got, saved)
	}
	if upload.Extract.Serial != 8 || upload.Erased.Unix() != 5 || len(upload.Extract.Offered) != 1 {
		t.Errorf("%+v, %+v", upload, upload.Extract)
	}
}

func TestOverridesStoredByUIDKeepTheirUsers(t *testing.T) {
	dir, at := t.TempDir(), func(n int64) time.Time { return time.Unix(n, 0) }
	released(t, filepath.Join(dir, HistoryFile), historyID, "schema/001_history.sql", historySteps.ReadFile,
		"INSERT INTO wishes VALUES (0, 1, 0, 0, 0, 0), (1000, 1, 1e9, 2e9, 3e9, 4e9), (4294967294, 0, 0, 5e9, 0, 0)")
	want := lease.UserOverrides{
		lease.Privileged: {Paused: true},
		"1000":           {Paused: true, PausedUntil: at(1), LeftAt: at(2), BackAt: at(3), BackSaidAt: at(4)},
		"4294967294":     {LeftAt: at(5)},
	}
	if got, err := opened(t, dir).Overrides(); err != nil || !maps.Equal(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}
