package hazard

import (
	"fmt"
	"math"
	"time"
)

const (
	adviceVersion = 1
	// AdviceLife is how long advice counts after it was taken.
	AdviceLife = 5 * time.Minute
	// maxShift bounds advice to a factor of about 50 either way.
	maxShift = 4
	// A machine's own forecast always counts, whatever a hub says.
	minTrust, maxTrust = 0.25, 1.5
)

// Advice is a hub's correction to the forecasts of a room's machines, for what the
// room is doing now. It is the same for all of them.
type Advice struct {
	Version int `json:"version"`
	// Trust scales how far the log of a machine's rate of return is from a
	// usual one, and Shift is then added. 1 and 0 change nothing.
	Trust float64 `json:"trust"`
	Shift float64 `json:"shift"`
}

// Check returns an error if the advice cannot be used.
func (a *Advice) Check() error {
	if a.Version != adviceVersion {
		return fmt.Errorf("the advice has version %d, and this sublet reads version %d", a.Version, adviceVersion)
	}
	if usable := minTrust <= a.Trust && a.Trust <= maxTrust; !usable {
		return fmt.Errorf("the advice has a trust of %v, which is not a number from %v to %v", a.Trust, minTrust, maxTrust)
	}
	if usable := math.Abs(a.Shift) <= maxShift; !usable {
		return fmt.Errorf("the advice has a shift of %v, which is not a number from -%d to %[2]d", a.Shift, maxShift)
	}
	return nil
}

// takenAdvice is the advice that a forecaster has taken. Times are Unix seconds.
type takenAdvice struct {
	// latest stands from the second at which it was taken until expiry.
	latest        Advice
	taken, expiry int64
	// held is the advice for the step that starts at heldFor. Holding it for a
	// whole step keeps a lease from following each report up and down.
	held    Advice
	heldFor int64
}

// TakeAdvice lets advice count from now, by this machine's clock, for
// AdviceLife. Nil, or advice that fails its check, changes nothing. Nothing is
// learned from advice, so once it expires every forecast is just what it would
// have been without.
func (f *Forecaster) TakeAdvice(advice *Advice, now time.Time) error {
	if advice == nil {
		return nil
	}
	if err := advice.Check(); err != nil {
		return err
	}
	f.takenAdvice.latest, f.takenAdvice.taken, f.takenAdvice.expiry = *advice, now.Unix(), now.Add(AdviceLife).Unix()
	return nil
}

// advised returns the rate in the step under way, and the second until which it
// stands.
func (f *Forecaster) advised() (rate float64, until int64) {
	c, s := &f.takenAdvice, &f.step
	if f.cursor < c.taken || f.cursor >= c.expiry {
		return s.rate, s.end
	}
	if c.heldFor != s.start {
		c.held, c.heldFor = c.latest, s.start
	}
	log := usualLog + c.held.Trust*(math.Log(s.rate)-usualLog) + c.held.Shift
	return math.Exp(min(0, log)), min(s.end, c.expiry)
}
