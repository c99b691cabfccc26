package sensor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"sublet/internal/host/proc"
	"sublet/internal/model/user"
)

// devices reads the input devices that it may. Gamepads are open to whoever
// sits at the machine, and desktops do not count them as input. Keyboards and
// mice take root or the input group.
type devices struct {
	machine
	loggedIn *loginList
}

func (d devices) watch(f *feed) error {
	dir := d.path("/dev/input")
	events := newInotify(f, "")
	defer events.close()
	opened := map[string]*device{}
	defer func() {
		for _, dev := range opened {
			_ = dev.file.Close()
		}
	}()
	return f.poll(events.wake, func() (period, error) {
		// udev sets a device's permissions a moment after it appears.
		events.add(dir, unix.IN_CREATE|unix.IN_DELETE|unix.IN_ATTRIB)
		d.look(f, entries(dir, "event*"), opened, events.wake)
		return period{30 * time.Second, 5 * time.Second}, nil
	})
}

func (d devices) look(f *feed, paths []string, opened map[string]*device, wake chan struct{}) {
	for path, dev := range opened {
		if dev.ended.Load() {
			_ = dev.file.Close()
			delete(opened, path)
		}
	}
	closed, desk := 0, false
	for _, path := range paths {
		if opened[path] == nil {
			dev, err := openDevice(path)
			if err != nil {
				if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.ENODEV) {
					closed++
				}
				continue
			}
			opened[path] = dev
			go dev.read(f, wake, func() user.ID { return d.loggedIn.activeUser(d.seatOf(path)) })
		}
		desk = desk || opened[path].desk
	}
	f.set.update(func() {
		since := &f.set.topology.devicesSince
		if closed > 0 || !desk {
			*since = time.Time{}
		} else if since.IsZero() {
			*since = time.Now().Round(0)
		}
	})
	switch {
	case len(opened) > 0:
		f.works("%d of %d input devices are readable", len(opened), len(opened)+closed)
	case closed > 0:
		f.fail(absent("none of the %d input devices is readable by uid %d", closed, os.Getuid()))
	default:
		f.fail(absent("no input devices"))
	}
}

// seatOf returns the seat that udev has given a device; see sd-login(3).
func (m machine) seatOf(device string) string {
	var stat unix.Stat_t
	if unix.Stat(device, &stat) != nil {
		return ""
	}
	number := uint64(stat.Rdev) //nolint:unconvert // It is narrower on some architectures.
	for line := range strings.Lines(proc.Value(m.path(fmt.Sprintf("/run/udev/data/c%d:%d", unix.Major(number), unix.Minor(number))))) {
		if seat, found := strings.CutPrefix(line, "E:ID_SEAT="); found {
			return strings.TrimSpace(seat)
		}
	}
	return "seat0"
}

// Codes from linux/input-event-codes.h.
const (
	keyA            = 30
	keyWakeup       = 143
	keyBrightnessLo = 224
	keyBrightnessHi = 225
	keyVideoMode    = 227
	keyBattery      = 236
	keyUnknown      = 240
	buttonLeft      = 0x110
	buttonTouch     = 0x14a
	keyCount        = 0x300
	absMisc         = 0x28
	keyRepeat       = 2

	propAccelerometer = 6
)

// The numbers of evdev's ioctls, from linux/input.h.
const (
	getProperties = 0x09
	getBits       = 0x20
	getAxis       = 0x40
)

// inputEvent is struct input_event.
type inputEvent struct {
	Time       unix.Timeval
	Type, Code uint16
	Value      int32
}

// axis is struct input_absinfo. Value is kept as where the axis last moved to.
type axis struct {
	Value, Min, Max, Fuzz, Flat, Resolution int32
}

// device is one open event device. Nothing is kept of an event but its time,
// and the position of an axis.
type device struct {
	file *os.File
	// desk is set for a keyboard, a mouse or a touch screen.
	desk bool
	// axes holds the absolute axes that a person moves.
	axes  map[uint16]*axis
	ended atomic.Bool
}

func openDevice(path string) (*device, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	var keys, axes, properties bitmap
	if err := query(fd, getBits+unix.EV_KEY, &keys); err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	_, _ = query(fd, getBits+unix.EV_ABS, &axes), query(fd, getProperties, &properties)
	d := &device{axes: map[uint16]*axis{}, desk: keys.has(keyA) || keys.has(buttonLeft) || keys.has(buttonTouch)}
	// Older accelerometers lack the property, and udev knows them by their having
	// no button. The axes from absMisc up are vendors' noise and multi-touch.
	if !properties.has(propAccelerometer) && keys != (bitmap{}) {
		for code := range uint16(absMisc) {
			if a := new(axis); axes.has(code) && query(fd, getAxis+uintptr(code), a) == nil {
				d.axes[code] = a
			}
		}
	}
	d.file = os.NewFile(uintptr(fd), path)
	return d, nil
}

// read reports input until the device is closed or unplugged. It pauses between
// reads, since a mouse or a restless stick sends up to a thousand events a second.
func (d *device) read(f *feed, wake chan<- struct{}, activeUser func() user.ID) {
	var events [128]inputEvent
	const size = int(unsafe.Sizeof(events[0]))
	raw := unsafe.Slice((*byte)(unsafe.Pointer(&events)), len(events)*size)
	for {
		n, err := d.file.Read(raw)
		if err != nil {
			d.ended.Store(true)
			notify(wake)
			return
		}
		var last time.Time
		for _, e := range events[:n/size] {
			if d.isInput(e) {
				last = time.Unix(e.Time.Unix())
			}
		}
		clear(raw)
		if !last.IsZero() {
			f.sawUser(activeUser(), last)
		}
		if n < len(raw) {
			f.pause(period{200 * time.Millisecond, 10 * time.Millisecond})
		}
	}
}

func (d *device) isInput(e inputEvent) bool {
	switch e.Type {
	case unix.EV_KEY:
		return e.Value != keyRepeat && !isFirmwareKey(e.Code) // A stuck key repeats for ever.
	case unix.EV_REL:
		return e.Value != 0
	case unix.EV_ABS:
		a := d.axes[e.Code]
		return a != nil && a.moveTo(e.Value, d.desk)
	}
	return false
}

// isFirmwareKey knows the keys that firmware presses by itself, when the screen
// dims, a monitor wakes or the charge changes.
func isFirmwareKey(code uint16) bool {
	switch code {
	case keyWakeup, keyBrightnessLo, keyBrightnessHi, keyVideoMode, keyBattery, keyUnknown:
		return true
	}
	return false
}

// moveTo reports whether the axis has left its last place. A worn stick twitches
// by a few hundredths of its range, so it must move by an eighth. A pointer, such
// as a tablet or a remote console's mouse, need move only by a few pixels.
func (a *axis) moveTo(value int32, pointer bool) bool {
	least := (int64(a.Max) - int64(a.Min)) / 8
	if pointer {
		least /= 64
	}
	if distance := int64(value) - int64(a.Value); max(distance, -distance) <= max(least, int64(a.Flat)) {
		return false
	}
	a.Value = value
	return true
}

// bitmap is the kernel's array of longs, large enough for every key.
type bitmap [keyCount / longBits]uint

const longBits = 8 * uint16(unsafe.Sizeof(uint(0)))

func (b *bitmap) has(bit uint16) bool { return b[bit/longBits]>>(bit%longBits)&1 != 0 }

// query makes one of evdev's reading ioctls. The bits that mean "read" differ
// between architectures, so they are taken from another ioctl that reads.
func query[T any](fd int, number uintptr, result *T) error {
	const read = unix.TIOCGPTN &^ (1<<29 - 1)
	request := read | unsafe.Sizeof(*result)<<16 | 'E'<<8 | number
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(result))); errno != 0 {
		return errno
	}
	return nil
}
