package sensor

import (
	"strings"
	"testing"
)

func TestOnBattery(t *testing.T) {
	for _, c := range []struct {
		name     string
		supplies string
		want     bool
	}{
		{"a desktop", "", false},
		{"a desktop with a mouse", "hid/type=Battery hid/scope=Device hid/status=Discharging", false},
		{"a desktop with an empty USB-C port", "ucsi/type=USB ucsi/online=0", false},
		{"unplugged", "BAT0/type=Battery BAT0/status=Discharging ADP1/type=Mains ADP1/online=0", true},
		{"unplugged, and slow to say so", "BAT0/type=Battery BAT0/status=Full ACAD/type=Mains ACAD/online=0", true},
		{"no adapter listed", "cw2015/type=Battery cw2015/status=Discharging", true},
		{"plugged in", "BAT0/type=Battery BAT0/status=Full x/type=Mains x/online=1", false},
		{"USB-C", "BAT0/type=Battery BAT0/status=Full AC/type=Mains AC/online=0 c/type=USB c/online=2", false},
		{"too weak a charger", "BAT0/type=Battery BAT0/status=Discharging c/type=USB c/online=1", true},
		{"a charging pen", "BAT0/type=Battery BAT0/status=Unknown AC/type=Mains AC/online=0 p/type=USB p/scope=Device p/online=1", true},
		{"an empty bay", "BAT1/type=Battery BAT1/present=0 AC/type=Mains AC/online=0", false},
		{"a UPS in a power cut", "ups/type=UPS ups/status=Discharging", true},
	} {
		r := newRig(t)
		for attribute := range strings.FieldsSeq(c.supplies) {
			name, value, _ := strings.Cut(attribute, "=")
			r.write("sys/class/power_supply/"+name, value+"\n")
		}
		if got := r.open().Read().OnBattery; got != c.want {
			t.Errorf("%s: got %v", c.name, got)
		}
	}
}
