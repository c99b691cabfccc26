package proc

import (
	"strconv"
	"testing"
)

func FuzzStat(f *testing.F) {
	f.Add("a) Z 9 (b", uint16(7))
	f.Fuzz(func(t *testing.T, name string, parent uint16) {
		parseStat(name)
		p, ok := parseStat("12 (" + name + ") T " + strconv.Itoa(int(parent)) + " 12 12")
		if want := (Process{Name: name, Parent: int(parent), Stopped: true}); !ok || p != want {
			t.Errorf("got %+v, want %+v", p, want)
		}
	})
}
