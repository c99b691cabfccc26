package sensor

import (
	"os"
	"sync/atomic"
	"time"
	"unsafe"

	"sublet/internal/model/user"

	"golang.org/x/sys/unix"
)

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
