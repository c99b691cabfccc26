package sensor

import (
	"errors"
	"io/fs"
	"os"
	"time"

	"sublet/internal/model/user"

	"golang.org/x/sys/unix"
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
	for {
		// udev sets a device's permissions a moment after it appears.
		events.add(dir, unix.IN_CREATE|unix.IN_DELETE|unix.IN_ATTRIB)
		d.look(f, entries(dir, "event*"), opened, events.wake)
		if !f.wait(period{30 * time.Second, 5 * time.Second}, events.wake) {
			return nil
		}
	}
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
