package service

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sublet/test/testenv"
)

func TestAUnitIsValidWhateverItsFolderIsCalled(t *testing.T) {
	testenv.Need(t, "systemd-analyze")
	home := t.TempDir()
	agent := Agent{Dir: filepath.Join(home, `100% "my" $HOME's`)}
	u := agent.newUnit("/bin/sh", environment{"XDG_CONFIG_HOME": home})
	file, _ := u.files()
	if err := writeFile(file, 0o644, u.text()); err != nil {
		t.Fatal(err)
	}
	// A line that it cannot use is only a warning to verify.
	if output, err := exec.Command("systemd-analyze", "verify", "--man=no", file).CombinedOutput(); err != nil || strings.Contains(string(output), u.name) {
		t.Errorf("%v: %s\n%s", err, output, u.text())
	}
}

func TestAFolderCountsAsRemovedEvenIfItIsMadeAgainButNotIfItIsMoved(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	must(os.Mkdir(dir, 0o700))
	folder, err := os.Open(dir)
	must(err)
	defer folder.Close()
	removed := Removed(t.Context(), dir)
	must(os.Rename(dir, dir+".moved"))
	if isUnlinked(folder) {
		t.Error("a folder that was moved counts as removed")
	}
	must(os.Remove(dir + ".moved"))
	must(os.Mkdir(dir, 0o700))
	select {
	case <-removed:
	case <-time.After(testenv.Patience):
		t.Error("the removal was not seen")
	}
}
