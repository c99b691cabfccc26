//go:build linux && vm

package hooks

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"sublet/test/desk"
	"sublet/test/testenv"
)

// The configuration is the one that setup prints, with the real systemd.
func TestVMAServiceIsStartedFrozenAndStopped(t *testing.T) {
	testenv.InVM(t)
	s := newSite(t)
	systemctl := func(args ...string) string {
		output, _ := exec.Command("systemctl", args...).Output()
		return strings.TrimSpace(string(output))
	}
	s.Must(os.WriteFile("/run/systemd/system/worker.service", []byte("[Service]\nExecStart=/bin/sleep 600\nUser=owner\n"), 0o644))
	systemctl("daemon-reload")
	s.program("systemctl", `[ $1 = start ] || until [ -e answer ]; do sleep 0.2; done; exec /usr/bin/systemctl "$@"`)
	s.Must(os.WriteFile(s.Dir+"/sublet/config.toml", []byte(s.Sublet("setup", "hooks")), 0o644))
	s.Start("agent")
	testenv.Eventually(t, "the service", func() bool { return systemctl("is-active", "worker") == "active" })
	testenv.Eventually(t, "status to show the job", func() bool { return s.Status().GuestRunning })
	pid, err := strconv.Atoi(systemctl("show", "-P", "MainPID", "worker"))
	s.Must(err)
	s.Press()
	testenv.Eventually(t, "the freeze", func() bool { return desk.Frozen(pid) })
	s.Must(os.WriteFile(s.Dir+"/answer", nil, 0o644))
	testenv.Eventually(t, "the service to stop cleanly", func() bool { return systemctl("is-active", "worker") == "inactive" })
}
