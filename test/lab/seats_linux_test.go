//go:build vm

package lab

import (
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"sublet/internal/model/lease"
	"sublet/test/desk"
	"sublet/test/testenv"
)

// room is the qemu guest as a lab machine, set up as the manual says.
type room struct {
	*lab
	owner, second *user
}

func (r *room) shell(script string) string {
	r.Helper()
	output, err := exec.Command("sh", "-ec", script).CombinedOutput()
	if err != nil {
		r.Fatalf("%s: %v\n%s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

func (r *room) write(path, text string) {
	r.Must(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644))
}

// await is slower and more patient than testenv.Eventually, to suit emulation.
func (r *room) await(what string, done func() bool) {
	r.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("waited for %s: %+v", what, r.look())
		}
	}
}

func (r *room) reaches(phase lease.Phase) {
	r.Helper()
	r.await(string(phase), func() bool { return r.look().State == phase })
}

// install writes the packaged units and the manual's settings. The service gets a guest of its own.
func (r *room) install() {
	const run = "run --system --policy timeout --timeout 5s --max-load 0 --snapshot-budget 1m sleep infinity"
	manual, err := os.ReadFile("testdata/shared-machine.md")
	r.Must(err)
	for _, file := range regexp.MustCompile("(?s)\n# (/etc/\\S+)\n(.*?)```").FindAllStringSubmatch(string(manual), -1) {
		r.write(file[1], file[2])
	}
	for _, unit := range []string{"system/sublet.service", "user/sublet-session.service"} {
		text, err := os.ReadFile("testdata/systemd/" + unit)
		r.Must(err)
		r.write("/etc/systemd/"+unit, strings.NewReplacer("/usr/bin/sublet", desk.Binary, "agent --system", run).Replace(string(text)))
	}
	r.write("/etc/udev/rules.d/72-second-seat.rules",
		`SUBSYSTEM=="input", ATTRS{name}=="second", ENV{ID_SEAT}="seat1", TAG+="seat", TAG+="master-of-seat"`+"\n")
	r.shell("useradd -m -u 1001 second; udevadm control --reload; systemctl enable --now sublet")
	r.Cleanup(func() {
		r.shell("systemctl disable --now sublet; rm /etc/sublet/config.toml")
		if r.Failed() {
			r.Log(r.shell("journalctl -o cat -n 80 -t sublet -t sway; loginctl"))
		}
	})
}

// plugIn makes a keyboard with uinput. The numbers are those of linux/uinput.h.
func (r *room) plugIn(name string) (press func()) {
	const setEventBit, setKeyBit, create, setupBytes, keyA = 0x40045564, 0x40045565, 0x5501, 1116, 30
	fd, err := unix.Open("/dev/uinput", unix.O_WRONLY|unix.O_CLOEXEC, 0)
	device := os.NewFile(uintptr(fd), name)
	r.Cleanup(func() { _ = device.Close() })
	_, writeErr := device.Write(append([]byte(name), make([]byte, setupBytes-len(name))...))
	r.Must(err, writeErr, unix.IoctlSetInt(fd, setEventBit, unix.EV_KEY), unix.IoctlSetInt(fd, setKeyBit, keyA), unix.IoctlSetInt(fd, create, 0))
	r.shell("udevadm settle")
	// Each row is an input_event: two words of time, and then type, code and value.
	const key = unix.EV_KEY | keyA<<16
	return func() {
		r.Must(binary.Write(device, binary.NativeEndian, [][3]uint64{{2: key | 1<<32}, {}, {2: key}, {}}))
	}
}

// logIn opens a real session through PAM.
func (r *room) logIn(name, rest string) (logOut func()) {
	r.shell(fmt.Sprintf("systemd-run -q --collect --unit login-%[1]s --uid %[1]s -pPAMName=login -EXDG_SESSION_CLASS=user %[2]s", name, rest))
	logOut = func() { r.shell("systemctl stop login-" + name + " || true") }
	r.Cleanup(logOut)
	return logOut
}

// TestVMTwoSeats takes one system service through two users' logins.
func TestVMTwoSeats(t *testing.T) {
	testenv.InVM(t)
	l := newLab(t)
	l.State, l.sockets = "/var/lib/sublet", "/run/sublet"
	r := &room{l, l.user(1000), l.user(1001)}
	r.install()
	firstKeys, secondKeys := r.plugIn("first"), r.plugIn("second")
	r.reaches(lease.Lent)

	before := r.look().LastInput
	r.logIn("backup", "-EXDG_SESSION_TYPE=tty sleep infinity")
	r.await("the service's login", func() bool { return strings.Contains(r.shell("loginctl"), "backup") })
	if r.stays(lease.Lent); !r.look().LastInput.Equal(before) {
		t.Error("a service account's login was input")
	}

	// Neither a readable keyboard nor another user's report covers a desktop.
	r.write(r.Dir+"/sway.conf", "xwayland disable\nswaybg_command -\n")
	ownerLeaves := r.logIn("owner", "-EXDG_SESSION_TYPE=wayland -EXDG_SEAT=seat0 -EXDG_VTNR=1 -EWLR_BACKENDS=headless "+
		"-EWLR_RENDERER=pixman -EWLR_LIBINPUT_NO_DEVICES=1 sway --config "+r.Dir+"/sway.conf")
	r.reaches(lease.Unknown)
	r.write(r.Dir+"/hold", "x=$(head -c 8000000 /dev/zero | tr '\\0' x); echo $$ > $1; sleep infinity; echo $x")
	secondLeaves := r.logIn("second", "-EXDG_SESSION_TYPE=wayland -EXDG_SEAT=seat1 sh "+r.Dir+"/hold /home/second/pid")
	r.await("the second seat", func() bool { return regexp.MustCompile(`second +seat1`).MatchString(r.shell("loginctl")) })
	keys, _ := r.second.keyboard()
	r.second.env = append(r.second.env, "XDG_SESSION_ID="+r.shell("loginctl show-seat seat0 -P ActiveSession"))
	reporter := r.Launch(r.second.command(desk.Binary, "session", keys))
	r.second.file("/home/second/thesis", 1<<20)
	r.reaches(lease.Unknown)
	r.stays(lease.Unknown)
	r.shell("systemctl --machine owner@ --user start sublet-session")
	r.reaches(lease.Lent)
	r.Expect(r.names(r.second, "files"), "/home/second", "thesis")

	r.restoresFromSwap()
	r.owner.env = append(r.owner.env, "XDG_RUNTIME_DIR=/run/user/1000", "WAYLAND_DISPLAY=wayland-1")
	r.owner.run(true, "wtype", "a")
	r.reaches(lease.Present)

	r.tellsTheSeatsApart(firstKeys, r.owner, r.second)
	r.tellsTheSeatsApart(secondKeys, r.second, r.owner)
	r.reaches(lease.Lent)
	r.Expect(r.owner.sublet("pause"), "4 h at most")
	r.shell("systemctl restart sublet")
	r.reaches(lease.Paused)
	r.Expect(r.second.sublet("resume"), "another user paused")
	r.reject(r.shell("cat /var/lib/sublet/history.db*"), "owner", "second")

	if !exists(r.snapshot(r.second)) || !exists(r.snapshot(r.owner)) {
		t.Fatal("a logged-in user has no snapshot")
	}
	secondLeaves()
	if reporter.ExitStatus() != 0 {
		t.Error("the reporter should end with its session")
	}
	r.await("the snapshot to go", func() bool { return !exists(r.snapshot(r.second)) })
	r.shell("systemctl stop sublet")
	ownerLeaves()
	r.shell("systemctl start sublet")
	r.await("the other snapshot to go", func() bool { return !exists(r.snapshot(r.owner)) })
	r.owner.sublet("resume")
	r.reaches(lease.Lent)
}

// restoresFromSwap does so under the Yama rule that leaves it to root.
func (r *room) restoresFromSwap() {
	const yama = "/proc/sys/kernel/yama/ptrace_scope"
	before := r.shell("cat " + yama + "; echo 1 > " + yama)
	defer r.shell("echo " + before + " > " + yama)
	pid := r.shell("cat /home/second/pid")
	swappedKiB := func() int {
		kib, _ := strconv.Atoi(r.shell("awk '/VmSwap/ { print $2 }' /proc/" + pid + "/status"))
		return kib
	}
	r.shell("echo 100M > /sys/fs/cgroup$(cut -d: -f3 /proc/" + pid + "/cgroup)/memory.reclaim || true")
	out := swappedKiB()
	r.second.sublet("back")
	r.reaches(lease.Ready)
	if left := swappedKiB(); out < 7000 || left > out/10 {
		r.Errorf("%d KiB went to swap, and %d KiB is still there", out, left)
	}
	r.second.sublet("resume")
	r.reaches(lease.Lent)
}

// tellsTheSeatsApart keeps typing at one seat, which blocks only the other
// user's "away".
func (r *room) tellsTheSeatsApart(press func(), typist, other *user) {
	r.Helper()
	r.await("the keys to count as their user's", func() bool {
		press()
		return other.status().Blocked && !typist.status().Blocked && r.look().State == lease.Present
	})
}
