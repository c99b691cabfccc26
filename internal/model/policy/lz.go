package policy

import (
	"fmt"

	"sublet/internal/model/forecast"
	"sublet/internal/model/timeline"
)

// lz lends by the cost, on the risk that a Ziv-Lempel predictor gives. The
// method is set out at forecast.LZ.
type lz struct {
	CostRule
	tree *forecast.LZ
}

func newLZ(s Settings) Policy {
	tree := forecast.NewLZ()
	return lz{CostRule{tree, s.Cost}, tree}
}

func (p lz) Explain(q Query) Explanation {
	risk, _ := p.Risk(q.Now, q.IdleSince, q.Lead)
	chance := fmt.Sprintf("the chance that you return in a given minute is about 1 in %.0f", 1/risk)
	length, busy, seen := p.tree.Context()
	if length == 0 || seen == 0 {
		return Explanation{Because: chance}
	}
	return Explanation{Because: fmt.Sprintf("%s (use followed a pattern like the last %s in %d of %d cases)",
		chance, timeline.SayDuration(length), busy, seen)}
}
