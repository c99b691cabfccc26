package guest

import "testing"

func TestBudgetGrowsUntilOthersAreSwapped(t *testing.T) {
	const mib, gib = 1 << 20, 1 << 30
	machine := reading{total: 16 * gib, free: 3 * gib, othersSwap: 100 * mib, swapLeft: true}
	r := newBudget(8*gib, share{}, machine)
	for _, poll := range []struct {
		what                      string
		charged, othersSwap, want int64
	}{
		{"a small guest gets what is free, less the margin", gib, 100 * mib, 2 * gib},
		{"one at its limit gets a step more", 2 * gib, 101 * mib, 2*gib + 64*mib},
		{"others give up swap", 2*gib + 64*mib, 50 * mib, 2*gib + 128*mib},
		{"others are swapped", 2*gib + 128*mib, 60 * mib, 2*gib + 128*mib},
		{"and that is final", 2*gib + 128*mib, 50 * mib, 2*gib + 128*mib},
	} {
		machine.charged, machine.othersSwap = poll.charged, poll.othersSwap
		if r = r.after(machine); r.granted != poll.want {
			t.Fatalf("%s: %+v, want %d", poll.what, r, poll.want)
		}
	}
	machine.swapLeft = false
	if r.after(machine).partial() || newBudget(8*gib, share{}, machine).partial() {
		t.Error("memory is held back although nobody can be swapped")
	}
}

func TestBudgetStaysBetweenAStepAndItsCeiling(t *testing.T) {
	const mib, gib = 1 << 20, 1 << 30
	full := reading{total: 16 * gib, charged: gib, swapLeft: true}
	r := newBudget(gib+100*mib, share{}, full)
	if r.granted != gib+64*mib {
		t.Errorf("with nothing free: %+v", r)
	}
	full.charged = r.granted
	if r.after(full).granted != gib+100*mib {
		t.Errorf("near the ceiling: %+v", r.after(full))
	}
}
