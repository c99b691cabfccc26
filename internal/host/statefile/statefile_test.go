package statefile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

type note struct {
	Version int    `json:"version"`
	Text    string `json:"text"`
}

func TestCreateReplacesNoFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "note.json")
	if first, second := Create(path, note{1, "first"}), Create(path, note{1, "second"}); first != nil || !errors.Is(second, fs.ErrExist) {
		t.Errorf("got %v, and then %v", first, second)
	}
	var got note
	if err := Read(path, 1, &got); err != nil || got.Text != "first" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestOnlyAWholeFileOfTheRightVersionIsRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "note.json")
	if err := Write(path, note{1, "kept"}); err != nil {
		t.Fatal(err)
	}
	if Write(path, func() {}) == nil {
		t.Error("a function was written")
	}
	var got note
	if err := Read(path, 1, &got); err != nil || got.Text != "kept" {
		t.Errorf("after a write that failed: %+v, %v", got, err)
	}
	if left, _ := os.ReadDir(filepath.Dir(path)); len(left) != 1 {
		t.Errorf("the folder holds %v", left)
	}
	for content, want := range map[string]string{`{"version": 2}`: "has version 2", `{"version": 1, "te`: "damaged", `{"version": 1, "text": 5}`: "damaged"} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := Read(path, 1, &got); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: got %v, want %q", content, err, want)
		}
	}
}
