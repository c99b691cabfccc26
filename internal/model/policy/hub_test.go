package policy

import (
	"testing"
	"time"

	"sublet/internal/model/forecast/hazard"
)

func TestAdviceReclaimsUntilItExpires(t *testing.T) {
	now, p := time.Date(2025, 1, 6, 14, 0, 0, 0, time.UTC), Defaults(time.UTC).New()
	lends := func(after time.Duration) bool {
		return p.Decide(Query{Now: now.Add(after), IdleSince: now.Add(-3 * time.Hour), Lent: true}).Lend
	}
	if err := ApplyAdvice(p, nil, nil, now); err != nil || !lends(0) {
		t.Fatalf("not lent with no word from the hub: %v", err)
	}
	if err := ApplyAdvice(p, &hazard.Advice{Version: 1, Trust: 1, Shift: 3}, &hazard.HeadStart{}, now); err == nil {
		t.Error("an empty head start was taken")
	}
	if fresh, stale := lends(time.Second), lends(hazard.AdviceLife); fresh || !stale {
		t.Errorf("lent under advice: %v; after it: %v", fresh, stale)
	}
}
