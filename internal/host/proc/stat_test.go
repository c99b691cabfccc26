package proc

import (
	"strings"
	"testing"
)

func FuzzRunnableOn(f *testing.F) {
	f.Add("a) S (b")
	f.Fuzz(func(t *testing.T, name string) {
		stat := func(state string) string {
			return "12 (" + name + ") " + state + strings.Repeat(" 0", 35) + " 7 0 0\n"
		}
		_, asleep := runnableOn(stat("S"))
		if core, runnable := runnableOn(stat("R")); core != 7 || !runnable || asleep {
			t.Errorf("%q: core %d, %v, %v", name, core, runnable, asleep)
		}
		runnableOn(name)
	})
}
