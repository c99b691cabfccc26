package install

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sublet/test/desk"
	"sublet/test/testenv"
)

func TestTheDropInLiftsEachLimitOfTheAgent(t *testing.T) {
	keys := func(file, from string) []string {
		text, err := os.ReadFile("../../packaging/systemd/" + file)
		if err != nil {
			t.Fatal(err)
		}
		_, limits, _ := strings.Cut(string(text), from)
		limits, _, _ = strings.Cut(limits, "[Install]")
		return slices.Compact(regexp.MustCompile(`(?m)^\w+=`).FindAllString(strings.ReplaceAll(limits, "SystemCallErrorNumber=", ""), -1))
	}
	if set, lifted := keys("system/sublet.service", "unconfined.conf"), keys("unconfined.conf", "[Service]"); len(set) == 0 || !slices.Equal(set, lifted) {
		t.Errorf("the unit sets %v, and the drop-in lifts %v", set, lifted)
	}
}

func TestUnitsAreValidAndHardened(t *testing.T) {
	testenv.Need(t, "systemd-analyze")
	// Exposure is systemd's score, from 0 to 100. A service with no limits has 96.
	// Jobs inherit an agent's limits, so the system's has few, and a user's has none to score.
	for _, c := range []struct{ unit, dropIn, exposure string }{
		{"system/sublet.service", "", "86"}, {"system/sublet.service", "confined.conf", "55"}, {"system/sublet-hub.service", "", "15"},
		{"user/sublet.service", "", ""}, {"user/sublet-session.service", "", "70"},
	} {
		unit, exposure := c.unit, c.exposure
		text, err := os.ReadFile("../../packaging/systemd/" + unit)
		if c.dropIn != "" {
			more, _ := os.ReadFile("../../packaging/systemd/" + c.dropIn)
			text = append(text, more...)
		}
		path := filepath.Join(t.TempDir(), filepath.Base(unit))
		if err != nil || os.WriteFile(path, []byte(strings.ReplaceAll(string(text), "/usr/bin/sublet", desk.Binary)), 0o644) != nil {
			t.Fatalf("cannot copy %s: %v", unit, err)
		}
		// A key that it does not know is only a warning to verify.
		if output, err := exec.Command("systemd-analyze", "verify", "--man=no", path).CombinedOutput(); err != nil || strings.Contains(string(output), path) {
			t.Errorf("%s: %v\n%s", unit, err, output)
		}
		if exposure == "" {
			continue
		}
		if output, err := exec.Command("systemd-analyze", "security", "--offline=yes", "--threshold="+exposure, path).CombinedOutput(); err != nil {
			t.Errorf("%s is more exposed than %s: %v\n%s", unit, exposure, err, output)
		}
	}
}
