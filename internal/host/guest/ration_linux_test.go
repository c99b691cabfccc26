package guest

import "testing"

func TestRationGrowsUntilOthersAreSwapped(t *testing.T) {
	const mib, gib = 1 << 20, 1 << 30
	machine := gauges{total: 16 * gib, free: 3 * gib, othersSwap: 100 * mib, swapLeft: true}
	r := newRation(8*gib, machine)
	for _, look := range []struct {
		what                      string
		charged, othersSwap, want int64
	}{
		{"a small guest gets what is free, less the margin", gib, 100 * mib, 2 * gib},
		{"one at its limit gets a step more", 2 * gib, 101 * mib, 2*gib + 64*mib},
		{"others give up swap", 2*gib + 64*mib, 50 * mib, 2*gib + 128*mib},
		{"others are swapped", 2*gib + 128*mib, 60 * mib, 2*gib + 128*mib},
		{"and that is final", 2*gib + 128*mib, 50 * mib, 2*gib + 128*mib},
	} {
		machine.charged, machine.othersSwap = look.charged, look.othersSwap
		if r = r.after(machine); r.granted != look.want {
			t.Fatalf("%s: %+v, want %d", look.what, r, look.want)
		}
	}
	if machine.swapLeft = false; r.after(machine).partial() || newRation(8*gib, machine).partial() {
		t.Error("memory is held back although nobody can be swapped")
	}
}

func TestRationStaysBetweenAStepAndItsCeiling(t *testing.T) {
	const mib, gib = 1 << 20, 1 << 30
	full := gauges{total: 16 * gib, charged: gib, swapLeft: true}
	r := newRation(gib+100*mib, full)
	if r.granted != gib+64*mib {
		t.Errorf("with nothing free: %+v", r)
	}
	if full.charged = r.granted; r.after(full).granted != gib+100*mib {
		t.Errorf("near the ceiling: %+v", r.after(full))
	}
}
