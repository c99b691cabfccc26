package store

import (
	"path/filepath"
	"testing"
	"testing/fstest"
	"time"

	"sublet/internal/format/sqlite"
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
	memo, err := s.Memo()
	must(t, err)
	parcel, err := s.Unsent(10)
	must(t, err)
	if got := show(past); got != "presence 10-20; " || memo != (Memo{Returns: 3, Predicted: 2, UnusedReturns: 3, UnusedPredicted: 2}) {
		t.Errorf("%s, %+v", got, memo)
	}
	if parcel.Extract.Serial != 8 || parcel.Erased.Unix() != 5 || len(parcel.Extract.Offered) != 1 {
		t.Errorf("%+v, %+v", parcel, parcel.Extract)
	}
}
