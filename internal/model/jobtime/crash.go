package jobtime

import "time"

const (
	// instantRun is the longest run that can be a crash.
	instantRun = 3 * time.Second
	// longRun is the shortest run after which an instant one counts as a crash.
	longRun = 10 * time.Minute
	// MaxCrashStreak is how many crashes in a row are ignored. Any more show that
	// the work really is that short.
	MaxCrashStreak = 32
)

// crashFilter keeps crashes out of a series of runs, because a job that dies at
// once says nothing of how long the work takes.
type crashFilter struct {
	// accepted is set once any run has been accepted.
	accepted bool
	// long is set if the latest run that was not instant was a long one.
	long bool
	// streak counts the crashes since that run.
	streak int
}

// reject reports whether a run is a crash, to be left out of the history: it was
// instant, and either it follows a long run, or it failed and none has run before.
func (c *crashFilter) reject(run time.Duration, failed bool) bool {
	if run > instantRun || !c.long && (c.accepted || !failed) {
		return false
	}
	c.streak++
	return c.streak <= MaxCrashStreak
}

// accept records a run that was not rejected.
func (c *crashFilter) accept(run time.Duration) {
	c.accepted = true
	if run > instantRun {
		c.long, c.streak = run >= longRun, 0
	}
}

// rejectsInstant reports whether an instant run would now be taken for a crash.
func (c *crashFilter) rejectsInstant() bool {
	return (c.long || c.streak > 0 && !c.accepted) && c.streak <= MaxCrashStreak
}
