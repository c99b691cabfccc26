//go:build vm

package story

import (
	"encoding/json"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"sublet/internal/agent/control"
)

const swapDisk = "/dev/vdc"

// lend starts a lease for one of this binary's programs, and returns its id.
func (m *machine) lend(flags []string, program ...string) (run *service, guest int) {
	m.Helper()
	keyboard, left := m.dir+"/keyboard", time.Now().Add(-time.Hour)
	m.must(os.WriteFile(keyboard, nil, 0o644), os.Chtimes(keyboard, left, left))
	args := slices.Concat(flags, []string{"--presence=file:" + keyboard, "--max-load=0", "--policy=timeout", "--", sure(os.Executable())}, program)
	run = m.start(m.account, "sublet", m.sublet("run", args...)...)
	return run, run.nextPID("guest")
}

// comeBack ends the lease, and returns the warnings that status then has.
func (m *machine) comeBack(run *service) (warnings string) {
	m.Helper()
	m.ask("back", "--in", "1m")
	run.nextState("ready")
	var status control.Status
	m.must(json.Unmarshal([]byte(m.ask("status", "--json")), &status))
	for _, warning := range status.Warnings {
		warnings += warning.Text + "\n"
	}
	return warnings
}

// addZram sets zram up as Fedora does, and returns a gauge of the memory it takes.
func (m *machine) addZram() (usedMiB func() int) {
	m.run(root, "modprobe", "zram")
	// Each test has a new device, because resetting one fails whenever udev has it open.
	name := "zram" + strings.TrimSpace(read("/sys/class/zram-control/hot_add"))
	m.must(os.WriteFile("/sys/block/"+name+"/disksize", []byte("1G"), 0))
	device := "/dev/" + name
	m.run(root, "mkswap", device)
	m.run(root, "swapon", "--priority", "100", device)
	m.Cleanup(func() { m.run(root, "swapoff", device) })
	return func() int {
		return sure(strconv.Atoi(strings.Fields(read("/sys/block/" + name + "/mm_stat"))[2])) >> 20
	}
}

func (m *machine) removeSwapDisk() {
	m.run(root, "swapoff", swapDisk)
	m.Cleanup(func() { m.run(root, "swapon", swapDisk) })
}

// asEach runs a test as root and as a user who could restore their programs.
func asEach(t *testing.T, test func(*machine)) {
	for _, a := range []account{root, user} {
		t.Run(string(a), func(t *testing.T) {
			m := newMachine(t, a)
			m.setPtraceScope("0")
			test(m)
		})
	}
}

func (m *machine) expectSpareAndKept(reason string) {
	run, guest := m.lend(nil, "hold", "128")
	run.next("guest is full")
	if read(cgroupOf(guest)+"/memory.high") == unlimited {
		m.Error("the guest has no limit")
	}
	m.expect(m.comeBack(run), `: (9\d|1\d\d) MiB stays, because `+reason+`.*priority`)
	m.expect(run.printed(), `may use spare memory only, because `+reason+`.*\. That is \d+ MiB now`)
}

func TestVMZramAloneGivesNothingBack(t *testing.T) {
	asEach(t, func(m *machine) {
		m.addZram()
		m.removeSwapDisk()
		m.expectSpareAndKept("the only swap is zram")
	})
}

func TestVMZramBeforeADiskGivesNothingBack(t *testing.T) {
	asEach(t, func(m *machine) {
		m.addZram()
		m.expectSpareAndKept("zram.* is filled before the swap on disk")
	})
}

func TestVMZramIsNoWayRoundALimit(t *testing.T) {
	asEach(t, func(m *machine) {
		usedMiB := m.addZram()
		run, guest := m.lend([]string{"--guest-memory=64M"}, "hold", "400")
		if run.next("guest is full|lets it go on") == "guest is full" {
			m.Fatalf("a guest that may have 64 MiB has %d MiB more in zram", usedMiB())
		}
		m.expectFreezer(guest)
	})
}

// The run is an ordinary one, so it must also have nothing to complain of.
func TestVMGuestBypassesZswap(t *testing.T) {
	asEach(t, func(m *machine) {
		const setting = "/sys/module/zswap/parameters/enabled"
		before := read(setting)
		m.must(os.WriteFile(setting, []byte("Y"), 0))
		m.Cleanup(func() { m.must(os.WriteFile(setting, []byte(before), 0)) })
		run, guest := m.lend(nil, "hold", "128")
		run.next("guest is full")
		warnings := m.comeBack(run)
		if held := sure(strconv.Atoi(read(cgroupOf(guest) + "/memory.current"))); held > 16<<20 {
			m.Errorf("the frozen guest holds %d MiB", held>>20)
		}
		m.expect(run.printed(), `may use all the memory, because`)
		if printed := run.printed(); warnings != "" || strings.Contains(printed, "Left out") || strings.Contains(printed, "Another") {
			m.Errorf("sublet complained, and status has: %s", warnings)
		}
	})
}
