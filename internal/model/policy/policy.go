// Package policy turns a forecast into "lend" or "reclaim".
package policy

import (
	"time"

	"sublet/internal/model/timeline"
)

// Policy decides for one machine. It is asked only while the owner is away,
// and no decision may depend on when or how often it was asked before.
type Policy interface {
	// Observe takes the machine's next segment of history. Segments come in
	// order, and up to the time of each query.
	Observe(timeline.Segment)
	Decide(Query) Verdict
	// Explain words what Decide answers. It may be far slower.
	Explain(Query) Explanation
}

// Query asks whether the machine should be lent now.
type Query struct {
	Now time.Time
	// IdleSince is the time of the owner's last input.
	IdleSince time.Time
	// Lent says whether it is lent already, for hysteresis.
	Lent bool
	// Lead is how long before the owner's return reclaim must start.
	Lead time.Duration
}

// Verdict answers a query.
type Verdict struct {
	Lend bool
	// Until is when to ask again, and lies after the query. Zero means that
	// the verdict stands for the rest of the absence.
	Until time.Time
}

// Explanation is a verdict in the owner's words.
type Explanation struct {
	// Because is a clause, such as "you are usually back around 08:50".
	Because string
	// Return is when the owner is next expected, or zero.
	Return time.Time
	// Reclaim is when the policy expects to end a lease, if that may be sooner than
	// a lead before Return.
	Reclaim time.Time
}
