package jobtime

import "time"

// A job that dies at once says nothing of how long the work takes.
const (
	// instant is the longest run that can be a crash, and lasting the shortest
	// beside which an instant one is.
	instant = 3 * time.Second
	lasting = 10 * time.Minute
	// patience is how many crashes in a row it takes to believe them.
	patience = 32
)

// crashes tells the crashes among a series of runs.
type crashes struct {
	// ran says that a run has been believed, and lasts that the latest one that
	// was not instant was a lasting one.
	ran, lasts bool
	// inARow counts the crashes since then.
	inARow int
}

// excuse reports whether a run is a crash, to be left out of the history: it
// was instant, and either such runs last, or it failed and none has run before.
func (c *crashes) excuse(run time.Duration, failed bool) bool {
	if run > instant || !c.lasts && (c.ran || !failed) {
		return false
	}
	c.inARow++
	return c.inARow <= patience
}

// note takes a run that was not excused.
func (c *crashes) note(run time.Duration) {
	if c.ran = true; run > instant {
		c.lasts, c.inARow = run >= lasting, 0
	}
}

// suspect reports whether an instant run would now be taken for a crash.
func (c *crashes) suspect() bool { return (c.lasts || c.inARow > 0 && !c.ran) && c.inARow <= patience }
