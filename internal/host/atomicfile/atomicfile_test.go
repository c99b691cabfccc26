package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func writing(text string, failure error) func(*os.File) error {
	return func(draft *os.File) error {
		_, err := draft.WriteString(text)
		return errors.Join(err, failure)
	}
}

func TestAFileIsReplacedWholeOrNotAtAll(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	for _, step := range []struct {
		write   func(string, fs.FileMode, func(*os.File) error) error
		text    string
		failure error
		wantErr error
		want    string
	}{
		{Create, "first", nil, nil, "first"},
		{Create, "second", nil, fs.ErrExist, "first"},
		{Write, "half", fs.ErrClosed, fs.ErrClosed, "first"},
		{Write, "third", nil, nil, "third"},
	} {
		err := step.write(path, 0o600, writing(step.text, step.failure))
		got, _ := os.ReadFile(path)
		left, _ := os.ReadDir(dir)
		if !errors.Is(err, step.wantErr) || string(got) != step.want || len(left) != 1 {
			t.Errorf("writing %q: %v, and the file holds %q among %d files", step.text, err, got, len(left))
		}
	}
}
