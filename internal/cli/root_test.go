package cli

import (
	"errors"
	"strings"
	"testing"
)

func TestLinuxOnlyCommandsSaySoAndFailElsewhere(t *testing.T) {
	for _, name := range linuxOnly {
		root := Commands()
		cmd, _, err := root.Find(strings.Fields(name))
		if err != nil || cmd.CommandPath() != "sublet "+name || !strings.Contains(cmd.Long, "Linux only") {
			t.Fatalf("%s: found %q (%v), with the help %q", name, cmd.CommandPath(), err, cmd.Long)
		}
		markLinuxOnly(root, "darwin")
		root.SetArgs(strings.Fields(name))
		exit, _ := errors.AsType[exitError](root.Execute())
		if exit.status != 1 || !strings.Contains(exit.Error(), name+" is for Linux only, and this is darwin") {
			t.Errorf("%s on another system gave status %d: %v", name, exit.status, exit)
		}
	}
}
