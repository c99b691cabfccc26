//go:build vm

// Package vm_test checks that the guest is what test/vm/run promises.
package vm_test

import (
	"os/exec"
	"regexp"
	"testing"

	"sublet/test/testenv"
)

func TestVMGuestIsAsPromised(t *testing.T) {
	testenv.InVM(t)
	const (
		manager = "/sys/fs/cgroup/user.slice/user-1000.slice/user@1000.service"
		asOwner = "setpriv --reuid=owner --regid=owner --init-groups "
	)
	for _, promise := range []struct{ name, script, want string }{
		{"unified cgroups", "stat -f -c %T /sys/fs/cgroup", `^cgroup2fs\n$`},
		{"memory controller", "cat " + manager + "/cgroup.controllers", `\bmemory\b`},
		{"delegation", "stat -c %U " + manager + "/cgroup.subtree_control", `^owner\n$`},
		{"swap", "cat /proc/swaps", `/dev/vdc`},
		{"zswap", "cat /sys/module/zswap/parameters/enabled", `^[YN]\n$`},
		{"zram", "modprobe zram && ls /sys/block", `zram0`},
		{"uinput", "stat -c %F - </dev/uinput", `character special`},
		{"evdev", "cat /proc/bus/input/handlers", `evdev`},
		{"fuse", "cat /proc/filesystems", `\bfuse\b`},
		{"Yama", "cat /proc/sys/kernel/yama/ptrace_scope", `^[0-3]\n$`},
		{"suspend", "cat /sys/power/state", `\bmem\b`},
		{"logind", "loginctl show-user owner -p Linger", `Linger=yes`},
		{"polkit", "pkaction", `org.freedesktop.login1.suspend`},
		{"no network", "ls /sys/class/net", `^lo\n$`},
		{"scratch disk", "findmnt -n -o FSTYPE,AVAIL /var/tmp", `^ext4 +4\.\dG`},
		{"owner's scratch", asOwner + "mktemp -p /var/tmp", `^/var/tmp/`},
		{"owner runs tests", asOwner + "./vm.test -test.list .", t.Name()},
		{"compositor", "sway --version", `^sway version`},
	} {
		t.Run(promise.name, func(t *testing.T) {
			out, err := exec.CommandContext(t.Context(), "sh", "-c", promise.script).CombinedOutput()
			if err != nil || !regexp.MustCompile(promise.want).Match(out) {
				t.Errorf("%s printed %q (error: %v), want a match of %q", promise.script, out, err, promise.want)
			}
		})
	}
}
