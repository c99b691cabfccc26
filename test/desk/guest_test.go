//go:build linux

package desk

import (
	"slices"
	"testing"

	"github.com/prometheus/procfs"

	"sublet/test/testenv"
)

func TestClearLeavesNoChildOfAGuestThatIsForking(t *testing.T) {
	d := New(t)
	d.Launch(d.Command("sh", "-c", `for i in $(seq 300); do (sleep 1000; :) & [ $i = 20 ] && echo forking; done; wait`)).AwaitPrinted("forking")
	d.clear()
	testenv.Eventually(t, "the desk's processes to be gone", func() bool {
		all, err := procfs.AllProcs()
		d.Must(err)
		return !slices.ContainsFunc(all, func(proc procfs.Proc) bool { return d.started(proc.PID) })
	})
}
