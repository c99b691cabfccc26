package preload

import (
	"math"
	"testing"
)

func TestTheQuickLogarithmIsClose(t *testing.T) {
	for x := 1e-9; x < 1e9; x *= 1.01 {
		if math.Abs(ln(x)-math.Log(x)) > 0.006 {
			t.Fatalf("ln(%v) = %v", x, ln(x))
		}
	}
}
