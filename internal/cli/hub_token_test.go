package cli

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

func TestATokenThatIsRedirectedToANewFileIsPrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no mode bits")
	}
	for content, want := range map[string]os.FileMode{"": 0o600, "a log\n": 0o644} {
		path := filepath.Join(t.TempDir(), "token")
		file, err := os.Create(path)
		if err != nil {
			t.Fatal(err)
		}
		_, err = file.WriteString(content)
		root := Commands()
		root.SetOut(file)
		root.SetErr(io.Discard)
		root.SetArgs([]string{"hub", "token", "create", "--role", "user", "--name", "ada", "--state-dir", t.TempDir()})
		if err := errors.Join(err, file.Chmod(0o644), root.Execute(), file.Close()); err != nil {
			t.Fatal(err)
		}
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != want || info.Size() <= int64(len(content)) {
			t.Errorf("after %q: %v, %v", content, info, err)
		}
	}
}
