package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// rebootScript keeps the end of the tests' unit from turning the guest off.
const rebootScript = `mkdir -p /run/systemd/system/sublet-test.service.d
printf '[Unit]\nSuccessAction=none\nFailureAction=none\n' >/run/systemd/system/sublet-test.service.d/reboot.conf
systemctl daemon-reload
systemctl reboot`

// Reboot calls before, shuts the qemu guest down in good order, and boots it with its
// disks kept. The package's tests then begin again from the first, and this time Reboot
// returns at once, without calling before. No clean-up of the first boot runs, and /tmp
// and /run are lost. The package needs a file vm-guest; see test/vm/run.
func Reboot(tb testing.TB, before func()) {
	tb.Helper()
	InVM(tb)
	mark := filepath.Join("/var/tmp/rebooted", tb.Name()+".mark")
	if _, err := os.Stat(mark); err == nil {
		return
	}
	before()
	if tb.Failed() {
		tb.FailNow()
	}
	script := `mkdir -p "${1%/*}"; touch "$1"; ` + rebootScript
	if out, err := exec.CommandContext(tb.Context(), "sh", "-ec", script, "sh", mark).CombinedOutput(); err != nil {
		tb.Fatalf("reboot: %v: %s", err, out)
	}
	time.Sleep(10 * time.Minute)
	tb.Fatal("the guest did not shut down")
}
