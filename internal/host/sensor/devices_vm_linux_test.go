//go:build vm

package sensor

import (
	"encoding/binary"
	"os"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"sublet/internal/model/health"
)

// The ioctls of linux/uinput.h, on the guest's architecture.
const (
	uinputCreate   = 0x5501
	uinputEvents   = 0x40045564
	uinputKeys     = 0x40045565
	uinputAxes     = 0x40045567
	uinputSwitches = 0x4004556d
	uinputProperty = 0x4004556e

	buttonSouth   = 0x130
	headphoneJack = 2
)

// gadget is an input device that the kernel takes for a real one.
type gadget struct {
	rig  *rig
	file *os.File
}

// plugIn makes a device from pairs of an ioctl and its bit. Its first axis runs
// from -1000 to 1000.
func (r *rig) plugIn(bits ...int) gadget {
	file, err := os.OpenFile("/dev/uinput", os.O_WRONLY, 0)
	r.must(err)
	r.Cleanup(func() { _ = file.Close() })
	for ; len(bits) > 0; bits = bits[2:] {
		r.must(unix.IoctlSetInt(int(file.Fd()), uint(bits[0]), bits[1]))
	}
	var setup struct {
		Name                 [80]byte
		ID                   [4]uint16
		Effects              uint32
		Max, Min, Fuzz, Flat [64]int32
	}
	copy(setup.Name[:], "gadget")
	setup.Min[0], setup.Max[0] = -1000, 1000
	r.must(binary.Write(file, binary.NativeEndian, &setup))
	r.must(unix.IoctlSetInt(int(file.Fd()), uinputCreate, 0))
	return gadget{r, file}
}

func (g gadget) send(kind, code uint16, values ...int32) func() {
	return func() {
		for _, value := range values {
			g.rig.must(binary.Write(g.file, binary.NativeEndian, []inputEvent{{Type: kind, Code: code, Value: value}, {}}))
		}
	}
}

func TestVMDevicesCountPeopleAndNotNoise(t *testing.T) {
	r := newVMRig(t)
	r.link("dev/input", "/dev/input")
	before := len(entries("/dev/input", "event*"))
	s := r.open()
	stick := []int{uinputEvents, unix.EV_KEY, uinputKeys, buttonSouth, uinputEvents, unix.EV_ABS, uinputAxes, 0}
	gamepad := r.plugIn(stick...)
	accelerometer := r.plugIn(append(stick, uinputProperty, propAccelerometer)...)
	oldAccelerometer := r.plugIn(uinputEvents, unix.EV_ABS, uinputAxes, 0)
	jack := r.plugIn(uinputEvents, unix.EV_SW, uinputSwitches, headphoneJack)
	keyboard := r.plugIn(uinputEvents, unix.EV_KEY, uinputKeys, keyA, uinputKeys, keyVideoMode)
	r.awaitCheck(s, devicesName, health.Works, "of "+strconv.Itoa(before+5)+" ")

	r.ignores(s, "a twitch", gamepad.send(unix.EV_ABS, 0, 30, -40, 60, -10))
	r.ignores(s, "an accelerometer", accelerometer.send(unix.EV_ABS, 0, 900, -900))
	r.ignores(s, "an accelerometer", oldAccelerometer.send(unix.EV_ABS, 0, 900, -900))
	r.ignores(s, "a jack", jack.send(unix.EV_SW, headphoneJack, 1, 0))
	r.ignores(s, "firmware", keyboard.send(unix.EV_KEY, keyVideoMode, 1, 0))
	for _, input := range []func(){
		gamepad.send(unix.EV_ABS, 0, 700), gamepad.send(unix.EV_KEY, buttonSouth, 1, 0), keyboard.send(unix.EV_KEY, keyA, 1, 0),
	} {
		r.sees(s, devicesName, input)
		r.awaitQuiet(s)
	}
	r.must(gamepad.file.Close())
	r.awaitCheck(s, devicesName, health.Works, "of "+strconv.Itoa(before+4)+" ")

	// With every device readable, a session on the seat needs no other sensor.
	logout := r.login("seated", "XDG_SESSION_CLASS=user", "XDG_SESSION_TYPE=wayland", "XDG_SEAT=seat0", "XDG_VTNR=1")
	defer logout()
	r.awaitCheck(s, desktopsName, health.Works, "sessions: 1")
	r.awaitSight(s)
	// The devices do not tell who typed before they were opened.
	opened := time.Now()
	later := r.open()
	r.awaitSight(later)
	if got := later.Read(); got.LastInput.Before(opened) {
		t.Errorf("opened at %v, the sensors claim to know that nobody has typed since %v", opened, got.LastInput)
	}
	r.must(os.Remove(r.path("dev/input")))
	r.awaitBlind(r.open(), "owner's graphical session")
}
