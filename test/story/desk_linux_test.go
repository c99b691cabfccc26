//go:build vm

package story

import (
	"encoding/binary"
	"encoding/json"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"sublet/internal/agent/control"
	"sublet/internal/format"
	"sublet/internal/format/fileio"
	"sublet/internal/model/timeline"
)

// plugInKeyboard makes a keyboard with uinput, and returns a function that types
// one letter on it. The numbers are those of linux/uinput.h and linux/input.h.
func (m *machine) plugInKeyboard() (press func()) {
	const setEventBit, setKeyBit, create, setupBytes, keyA = 0x40045564, 0x40045565, 0x5501, 1116, 30
	device := sure(os.OpenFile("/dev/uinput", os.O_WRONLY, 0))
	m.Cleanup(func() { _ = device.Close() })
	setup := make([]byte, setupBytes)
	copy(setup, "keyboard")
	sure(device.Write(setup))
	fd := int(device.Fd())
	m.must(unix.IoctlSetInt(fd, setEventBit, unix.EV_KEY), unix.IoctlSetInt(fd, setKeyBit, keyA), unix.IoctlSetInt(fd, create, 0))
	m.run(root, "udevadm", "settle")
	type event struct {
		Time       unix.Timeval
		Type, Code uint16
		Value      int32
	}
	return func() {
		m.must(binary.Write(device, binary.NativeEndian, []event{{Type: unix.EV_KEY, Code: keyA, Value: 1}, {}, {Type: unix.EV_KEY, Code: keyA}, {}}))
	}
}

// joinInputGroup lets the owner's services read the keyboard.
func (m *machine) joinInputGroup() {
	change := func(verb string) {
		m.run(root, "gpasswd", verb, "owner", "input")
		m.run(root, "systemctl", "restart", "user@1000.service")
	}
	change("--add")
	m.Cleanup(func() { change("--delete") })
}

func frozen(pid int) bool { return strings.Contains(read(cgroupOf(pid)+"/cgroup.events"), "frozen 1") }

// expectFreezer checks that the guest's own cgroup holds it, and no signal does.
func (m *machine) expectFreezer(pid int) {
	m.Helper()
	m.await("the guest's cgroup to be frozen", func() bool { return frozen(pid) })
	m.expect(cgroupOf(pid), `/sublet-guest-\d+\.scope`)
	// A shell that is frozen while it starts a program shows D, and one that is stopped T.
	// The only signal that may be pending is SIGURG, which Go sends itself.
	m.expect(proc(pid, "status"), `State:\s+[SD]`, `SigPnd:\s+0+(400000)?\n`)
}

// desk is a sublet service with every sensor open, and a guest that counts.
type desk struct {
	*machine
	service *service
	guest   int
	press   func()
}

func (d *desk) progress() int64 { return sure(os.Stat(d.dir + "/progress")).Size() }

func (d *desk) expectWorking() {
	d.Helper()
	d.service.nextState("lent")
	before := d.progress()
	d.await("the guest to make progress", func() bool { return d.progress() > before && !frozen(d.guest) })
}

// expectStill checks that the guest does nothing, even after SIGCONT, which
// would wake a process that a signal had stopped.
func (d *desk) expectStill() {
	d.Helper()
	d.expectFreezer(d.guest)
	before := d.progress()
	d.must(syscall.Kill(d.guest, syscall.SIGCONT))
	if time.Sleep(time.Second); d.progress() != before {
		d.Error("the frozen guest went on working")
	}
}

func (d *desk) status() (status control.Status) {
	d.must(json.Unmarshal([]byte(d.ask("status", "--json")), &status))
	return status
}

// TestVMADayAtTheDesk takes one service and one guest through a login, a key
// press, a crash and a suspend.
func TestVMADayAtTheDesk(t *testing.T) {
	for _, a := range []account{root, user} {
		t.Run(string(a), func(t *testing.T) {
			d := &desk{machine: newMachine(t, a)}
			if a == user {
				d.joinInputGroup()
			}
			d.press = d.plugInKeyboard()
			d.must(os.WriteFile(d.dir+"/progress", nil, 0o644), os.Chown(d.dir+"/progress", ownerUID, ownerUID))
			d.must(os.WriteFile(d.dir+"/job", []byte("echo guest $$; while :; do echo >>progress; sleep 0.2; done"), 0o644))
			// Under emulation, the commands that the test runs are a heavy load.
			run := d.sublet("run", "--presence", "auto", "--policy", "timeout", "--timeout", "6s", "--max-load", "0", "--", "sh", "job")
			d.service = d.start(a, "sublet", append([]string{"--working-directory", d.dir, "-pRestart=on-abnormal", "-pRestartSec=4"}, run...)...)
			d.guest = d.service.nextPID("guest")
			d.service.heard = 0
			d.expectWorking()
			for _, scene := range []func(){d.logInAtTheSeat, d.pressAKey, d.crash, d.suspend} {
				scene()
				d.expectWorking()
			}
			d.run(a, "systemctl", a.manager(), "stop", d.service.unit)
			d.await("the guest to end with the service", func() bool { return proc(d.guest, "stat") == "" })
		})
	}
}

func (d *desk) logInAtTheSeat() {
	d.logIn("desktop", "-EXDG_SESSION_TYPE=wayland", "-EXDG_SEAT=seat0", "-EXDG_VTNR=1", "sleep", "infinity")
	d.service.nextState("present")
	d.expectStill()
	d.expect(d.run(root, "loginctl"), `owner +seat0 .* user`)
}

func (d *desk) pressAKey() {
	pressed := time.Now()
	d.press()
	d.service.nextState("present")
	d.expectStill()
	if seen := d.status().LastInput; seen.Before(pressed.Truncate(time.Second)) {
		d.Errorf("the last input is at %v, before the key press at %v", seen, pressed)
	}
}

// crash kills sublet. systemd clears the service's cgroup away and starts it
// again, and the guest must come through both.
func (d *desk) crash() {
	before, born := d.status(), sure(sure(procfs.NewProc(d.guest)).Stat()).Starttime
	d.must(syscall.Kill(before.AgentPID, syscall.SIGKILL))
	d.expectStill()
	d.service.next("Adopted the frozen guest")
	if sure(sure(procfs.NewProc(d.guest)).Stat()).Starttime != born || strings.Count(d.service.printed(), "\nguest ") > 1 {
		d.Error("the guest was started again")
	}
	if last := d.status().LastInput; last.Before(before.LastInput) {
		d.Errorf("the new agent takes the owner to be away since %v, but they typed at %v", last, before.LastInput)
	}
}

// showConsole brings a virtual console to the front. The numbers are those of linux/vt.h.
func (d *desk) showConsole(number int) {
	const activate, waitActive = 0x5606, 0x5607
	console := sure(os.OpenFile("/dev/tty0", os.O_WRONLY|syscall.O_NOCTTY, 0))
	defer console.Close()
	d.must(unix.IoctlSetInt(int(console.Fd()), activate, number))
	d.await("the console to change", func() bool { return unix.IoctlSetInt(int(console.Fd()), waitActive, number) == nil })
}

// suspend puts the machine to sleep in the middle of a lease, with no warning
// from logind. The kernel leaves the owner's console for an instant; this leaves
// it for long enough to be seen, as NVIDIA's driver does.
func (d *desk) suspend() {
	const nap = 15 * time.Second
	before := time.Now().Round(0)
	asleep := timeAsleep()
	d.showConsole(63)
	time.Sleep(2 * time.Second)
	d.run(root, "rtcwake", "-m", "mem", "-s", "20")
	d.showConsole(1)
	sleep := timeline.Span{Start: before, End: time.Now().Round(0)}
	if asleep = timeAsleep() - asleep; asleep < nap {
		d.Fatalf("the machine slept for only %v", asleep)
	}
	d.expectWorking()
	if seen := d.status().LastInput; seen.After(sleep.Start) {
		d.Errorf("waking was taken for input at %v", seen)
	}
	d.press()
	d.service.nextState("present")

	spans := func(text string) timeline.Spans {
		return sure(format.ReadSpans(fileio.Source{Name: "export", Reader: strings.NewReader(text)}, nil)).Spans["desk"]
	}
	presences := spans(d.ask("history export", "--machine", "desk", "--gaps", d.dir+"/gaps.csv"))
	gaps := spans(read(d.dir + "/gaps.csv"))
	if whole := timeline.Extent(presences); !whole.Start.Before(sleep.Start) || !whole.End.After(sleep.End) {
		d.Errorf("the sleep %v does not lie between two presences: %v", sleep, presences)
	}
	for _, span := range append(presences, gaps...) {
		if span.Start.Before(sleep.End) && span.End.After(sleep.Start) {
			d.Errorf("the sleep %v is not all absence: presences %v, gaps %v", sleep, presences, gaps)
		}
	}
}

func timeAsleep() time.Duration {
	var up, awake unix.Timespec
	sure(0, unix.ClockGettime(unix.CLOCK_BOOTTIME, &up))
	sure(0, unix.ClockGettime(unix.CLOCK_MONOTONIC, &awake))
	return time.Duration(up.Nano() - awake.Nano())
}
