package sensor

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"sublet/internal/host/proc"
)

// battery sets Reading.OnBattery, from the power supplies in sysfs.
type battery struct{ machine }

// supplies sums up the machine's power supplies.
type supplies struct {
	batteries, adapters           int
	online, charging, discharging bool
}

func (b battery) watch(f *feed) error {
	return f.poll(nil, func() (period, error) {
		found, err := readSupplies(b.path("/sys/class/power_supply"))
		if err != nil {
			return period{}, err
		}
		f.set.update(func() { f.set.conditions.OnBattery = found.onBattery() })
		switch {
		case found.batteries == 0:
			f.fail(absent("the machine has no battery"))
			return rarePeriod, nil
		case found.onBattery():
			f.works("on battery, so nothing is lent")
		default:
			f.works("on mains power")
		}
		return slowPeriod, nil
	})
}

// onBattery believes a battery that drains over an adapter that is online, which
// may be too weak, or a USB-C port that is powering something else.
func (s supplies) onBattery() bool {
	switch {
	case s.batteries == 0 || s.charging:
		return false
	case s.discharging:
		return true
	}
	return s.adapters > 0 && !s.online
}

// readSupplies goes by the attributes in the kernel's sysfs-class-power, and
// never by a supply's name.
func readSupplies(dir string) (supplies, error) {
	var s supplies
	list, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return s, err
	}
	for _, entry := range list {
		attribute := func(name string) string { return proc.Value(filepath.Join(dir, entry.Name(), name)) }
		switch kind := attribute("type"); {
		case attribute("scope") == "Device": // It powers a mouse or a gamepad.
		case kind == "Battery" || kind == "UPS":
			if attribute("present") != "0" {
				status := attribute("status")
				s.batteries++
				s.charging = s.charging || status == "Charging"
				s.discharging = s.discharging || status == "Discharging"
			}
		default:
			// A USB supply with a programmable voltage is online as 2.
			if online := attribute("online"); online != "" {
				s.adapters++
				s.online = s.online || online != "0"
			}
		}
	}
	return s, nil
}
