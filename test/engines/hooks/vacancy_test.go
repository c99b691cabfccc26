//go:build linux

package hooks

import (
	"fmt"
	"os"
	"syscall"
	"testing"

	"sublet/internal/host/workingset"
	"sublet/internal/model/lease"
	"sublet/test/testenv"
)

func TestMemoryIsRestoredWheneverTheJobsRunOut(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	path := s.Keep + "/thesis"
	s.Must(os.WriteFile(path, make([]byte, 8<<20), 0o644))
	// The daemon has one child for as long as the file "job" exists.
	s.Must(os.WriteFile(s.Dir+"/job", nil, 0o644), syscall.Mkfifo(s.Dir+"/next", 0o600))
	daemon := s.Launch(s.Command("sh", "-c", `while sh -c 'while [ -e job ]; do sleep 0.1; done'; do read _ < next; done`))
	s.Must(os.WriteFile(s.Dir+"/daemon.pid", fmt.Appendln(nil, daemon.Process.Pid), 0o644))
	s.agent("", "--hook-jobs=children:"+s.Dir+"/daemon.pid", "--restore-after", "1s")
	s.awaitCalls("lend")

	for round := range 2 {
		if round > 0 {
			s.Must(os.WriteFile(s.Dir+"/job", nil, 0o644), os.WriteFile(s.Dir+"/next", []byte("\n"), 0o600))
		}
		testenv.Eventually(t, "a job to be seen", func() bool { return s.Status().GuestRunning })
		s.Must(workingset.Evict(path), os.Remove(s.Dir+"/job"))
		testenv.Eventually(t, "the file to be back", func() bool {
			resident, total, _ := workingset.Resident(path)
			return resident > total/2
		})
		if status := s.Status(); status.State != lease.Lent || status.GuestRunning || status.Offered <= 0 || status.Lent <= 0 {
			t.Errorf("with no job: %+v", status)
		}
	}
}
