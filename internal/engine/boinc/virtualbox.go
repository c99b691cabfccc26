package boinc

import (
	"os"
	"path/filepath"
	"regexp"

	"sublet/internal/host/inode"
	"sublet/internal/host/proc"
)

// machineName is how BOINC's vboxwrapper names a task's virtual machine.
var machineName = regexp.MustCompile(`^boinc_[0-9a-f]{16}$`)

// findVirtualMachines returns the VirtualBox processes whose machine has its folder
// in a slot. VBoxSVC starts each, with the machine's name as a comment. It is left
// out itself, because it may serve the owner's machines too.
func findVirtualMachines(all proc.Table, slots string) (found []worker) {
	for _, p := range all.Named("VBoxHeadless", "VirtualBoxVM") {
		name := proc.Option(p.Args(), "--comment")
		status, err := proc.Of(p.PID).Status()
		if err != nil || !machineName.MatchString(name) {
			continue
		}
		entries, _ := os.ReadDir(slots)
		for _, slot := range entries {
			if owner, ok := inode.Owner(os.Lstat(filepath.Join(slots, slot.Name(), name))); ok && owner == status.RealUID && slot.IsDir() {
				found = append(found, worker{virtualMachine, p.PID, slot.Name()})
			}
		}
	}
	return found
}
