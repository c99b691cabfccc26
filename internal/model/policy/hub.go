package policy

import (
	"errors"
	"time"

	"sublet/internal/model/forecast/hazard"
)

// ApplyAdvice gives a policy that Settings.New made what a hub has just sent. Either
// part may be nil, and a part that fails its check is left out and reported.
// Advice counts for hazard.AdviceLife from now, so give it once, as it arrives.
// A head start may be given again and again, and must be after a policy is
// rebuilt. Only the hazard policy's verdicts change, but any policy's odds do.
func ApplyAdvice(p Policy, advice *hazard.Advice, headStart *hazard.HeadStart, now time.Time) error {
	o, ok := p.(odds)
	if !ok {
		return errors.New("this policy has no forecaster that could hear a hub")
	}
	return errors.Join(o.forecaster.TakeHeadStart(headStart), o.forecaster.TakeAdvice(advice, now))
}
