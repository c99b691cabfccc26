//go:build linux

package boinc

import (
	"os"
	"strings"
	"testing"

	"sublet/internal/model/lease"
)

func TestRetireGivesBackTheModesAndThePreference(t *testing.T) {
	t.Parallel()
	c := newClient(t).addTask("").start()
	c.boinccmd("--set_run_mode", "auto")
	c.agent()
	c.Await(lease.Lent)
	c.awaitProgress()
	c.Press()
	c.awaitModes(stopped)
	c.expectPrefsKept()

	c.Expect(c.Sublet("retire"), `run mode is "auto" again`, "in memory again")
	c.expectModes(untouched)
	if got := c.read("global_prefs_override.xml"); strings.TrimSpace(got) != strings.TrimSpace(ownersPrefs) {
		t.Errorf("the override file is now:\n%s", got)
	}
	c.awaitProgress()
}

func TestRetireLeavesANeverThatWasNotSublets(t *testing.T) {
	t.Parallel()
	c := newClient(t)
	// The preference comes from a project, and there is no override file.
	c.write("global_prefs.xml", "<global_preferences>\n<leave_apps_in_memory>1</leave_apps_in_memory>\n</global_preferences>\n")
	c.Must(os.Remove(c.data + "/global_prefs_override.xml"))
	c.start()
	c.boinccmd("--set_run_mode", "never")
	c.boinccmd("--set_gpu_mode", "never")
	c.Press()
	c.agent()
	c.await("the override", func() bool { return c.read("global_prefs_override.xml") != "" })

	c.Sublet("retire")
	c.expectModes(stopped)
	if got := c.read("global_prefs_override.xml"); got != "" {
		t.Errorf("it left an override file:\n%s", got)
	}
}

func TestRemovalLeavesTheClientStoppedWithNoTask(t *testing.T) {
	t.Parallel()
	c := newClient(t).addTask("").start()
	c.boinccmd("--set_run_mode", "auto")
	c.agent()
	c.awaitProgress()
	c.Expect(c.Sublet("retire", "--keep-closed"), "stays closed")
	c.expectModes(stopped)
	if c.task() != 0 {
		t.Error("the task is still here")
	}
}
