//go:build linux

package htcondor

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"sublet/internal/engine"
	"sublet/test/desk"
)

func TestRetireLeavesAStartdWithTheSitesOwnPolicy(t *testing.T) {
	t.Parallel()
	p, _, id := working(t)
	p.comeBack()
	p.awaitSlots(withdrawn)
	p.AwaitFrozen()

	p.Expect(p.Sublet("retire"), "Renamed HTCondor's")
	p.AwaitRunning()
	p.awaitJob(id, running)
	p.awaitSlots("SubletLent =?= undefined && SubletRenewed =?= undefined")
	p.run("condor_rm", id)
	p.awaitJob(p.submit(), running)
}

// A startd that rereads its configuration answers nobody until it has asked each
// file transfer plugin what it can do.
func TestRetireWaitsForAStartdThatIsSlowToReconfigure(t *testing.T) {
	t.Parallel()
	p := newPool(t)
	p.write("plugin", fmt.Sprintf("#!/bin/sh\nrm %s/slow && sleep %d\n", p.Dir, engine.RenewEvery/time.Second+2))
	p.write("slow", "")
	p.write("config.d/10-site.conf", "STARTER.FILETRANSFER_PLUGINS = "+p.Dir+"/plugin\n")

	p.Expect(p.Sublet("retire", "--engine", "htcondor"), "Renamed HTCondor's")
	if _, err := os.Stat(p.Dir + "/slow"); err == nil {
		t.Error("the plugin was never asked")
	}
	p.awaitJob(p.submit(), running)
}

func TestRetireLeavesAPolicyThatWasEdited(t *testing.T) {
	t.Parallel()
	p := newPool(t)
	files, err := filepath.Glob(p.Dir + "/config.d/*sublet*")
	p.Must(err)
	name := "config.d/" + filepath.Base(files[0])
	edited := p.read(name) + "RANK = 1\n"
	p.write(name, edited)

	output, err := p.Command(desk.Binary, "retire", "--engine", "htcondor").CombinedOutput()
	p.Expect(string(output), "it was edited", "to finish by hand")
	if err == nil || p.read(name) != edited {
		t.Errorf("it ended with %v, and left:\n%s", err, p.read(name))
	}
}

func TestRemovalLeavesTheMachineClosedAndItsJobInTheQueue(t *testing.T) {
	t.Parallel()
	p, _, id := working(t)
	p.comeBack()
	p.AwaitFrozen()
	p.Expect(p.Sublet("retire", "--keep-closed"), "Evicted job", "stays closed")
	p.awaitRefusalAfter(1, id)
	if left := p.GuestPIDs(); len(left) > 0 {
		t.Errorf("the job's processes %v are left", left)
	}
}
