//go:build vm

package story

import (
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

// startOOMD starts systemd-oomd with Debian's settings, which watch each user's
// manager as Ubuntu's do. It returns a function that fails the test after a kill.
func (m *machine) startOOMD() (expectNoKill func()) {
	m.run(root, "systemctl", "start", "systemd-oomd.service")
	m.Cleanup(func() { m.run(root, "systemctl", "stop", "systemd-oomd.socket", "systemd-oomd.service") })
	m.await("systemd-oomd to watch the owner", func() bool { return strings.Contains(m.run(root, "oomctl"), "user@1000.service") })
	invocation := strings.TrimSpace(m.run(root, "systemctl", "show", "--value", "-pInvocationID", "systemd-oomd.service"))
	return func() {
		m.Helper()
		if log := m.run(root, "journalctl", "--output=cat", "_SYSTEMD_INVOCATION_ID="+invocation); strings.Contains(log, "Killed") {
			m.Fatalf("systemd-oomd says:\n%s", log)
		}
	}
}

// slowSwapIn makes the owner's reads from swap as slow as those of a seeking disk.
func (m *machine) slowSwapIn() {
	m.run(root, "systemctl", "set-property", "--runtime", "user.slice", "IOReadBandwidthMax="+swapDisk+" 2M")
	m.Cleanup(func() { m.run(root, "systemctl", "set-property", "--runtime", "user.slice", "IOReadBandwidthMax=") })
}

// allowSwap bounds the owner's swap. Raising the bound little by little stands in
// for a disk that writes slowly, since io.max lets writes to swap pass.
func (m *machine) allowSwap(bytes string) {
	m.must(os.WriteFile("/sys/fs/cgroup/user.slice/memory.swap.max", []byte(bytes), 0))
}

// ownersStall returns for how long all of the owner's programs have waited for memory.
func ownersStall() time.Duration {
	pressure := read("/sys/fs/cgroup/user.slice/user-1000.slice/user@1000.service/memory.pressure")
	return time.Duration(sure(strconv.Atoi(regexp.MustCompile(`full .* total=(\d+)`).FindStringSubmatch(pressure)[1]))) * time.Microsecond
}

// fatalStall is more than systemd-oomd allows in one stretch.
const fatalStall = 40 * time.Second

func TestVMOOMDSparesAGuestAtItsLimit(t *testing.T) {
	m := newMachine(t, user)
	expectNoKill := m.startOOMD()
	m.allowSwap("0")
	defer m.allowSwap(unlimited)
	run, guest := m.lend([]string{"--guest-memory=32M"}, "hold", "128")
	before, allowed := ownersStall(), 0
	m.await("the guest to stall for long, or die", func() bool {
		allowed += 4 * pageSize
		m.allowSwap(strconv.Itoa(allowed))
		return ownersStall()-before > fatalStall || proc(guest, "cmdline") == ""
	})
	expectNoKill()
	m.allowSwap(unlimited)
	run.next("guest is full")
}

// A restore stalls on memory as a guest does, and in the owner's own cgroups.
func TestVMOOMDSparesTheOwnerDuringARestore(t *testing.T) {
	m := newMachine(t, user)
	m.setPtraceScope("0")
	home := m.furnish()
	program := m.start(user, "owner", home+".program", "owner", home)
	pid := program.nextPID("owner")
	for range 2 {
		sure(program.input.Write([]byte("\n")))
		program.next(`sum \d+`)
	}
	run, _ := m.lend(nil, "hold", "16")
	run.next("guest is full")
	// The kernel counts a wait as pressure only for a page that was in active use.
	pageOut := func() { m.run(root, "sh", "-c", "echo 1G >"+cgroupOf(pid)+"/memory.reclaim || true") }
	pageOut()
	sure(program.input.Write([]byte("\n")))
	program.next(`sum \d+`)
	expectNoKill := m.startOOMD()
	pageOut()
	m.slowSwapIn()
	began := time.Now()
	m.ask("back", "--in", "1m")
	m.await("the restore to end, or a program to die", func() bool {
		return strings.Contains(run.printed(), "had to be read back") || proc(pid, "cmdline") == ""
	})
	expectNoKill()
	if waited := time.Since(began); waited < fatalStall {
		t.Errorf("the restore waited for the disk for only %v, which proves nothing", waited)
	}
}

func TestVMOOMDSparesAGuestThatFillsTheSwap(t *testing.T) {
	m := newMachine(t, root)
	file := m.dir + "/swap"
	m.run(root, "mkswap", "--file", "--size", "128M", file)
	m.run(root, "swapon", file)
	m.Cleanup(func() { m.run(root, "swapoff", file) })
	m.removeSwapDisk()
	expectNoKill := m.startOOMD()
	run, guest := m.lend(nil, "guest")
	m.await("the guest to be held, or die", func() bool {
		return strings.Contains(run.printed(), "no memory to spare") || proc(guest, "cmdline") == ""
	})
	expectNoKill()
	m.expect(run.printed(), "no memory to spare")
	m.expectFreezer(guest)
}
