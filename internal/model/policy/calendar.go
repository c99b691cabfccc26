package policy

import (
	"sort"
	"time"

	"sublet/internal/model/timeline"
)

// calendar overrules another policy at the times that a calendar marks.
type calendar struct {
	Policy
	present, away timeline.Spans
	zone          *time.Location
}

// WithCalendar returns a policy that never lends in a surely present time or a
// lead before it, and that lends in a likely away time until a lead before its
// end. At any other time inner decides, and it observes everything. The calendar
// is one machine's: see Calendar.For.
func WithCalendar(inner Policy, c timeline.Calendar, zone *time.Location) Policy {
	present, away := c.Times()
	if len(present)+len(away) == 0 {
		return inner
	}
	return calendar{inner, present, away, zone}
}

// firstEndingAfter returns the first span that ends after t, or the zero span.
func firstEndingAfter(spans timeline.Spans, t time.Time) timeline.Span {
	if i := sort.Search(len(spans), func(i int) bool { return spans[i].End.After(t) }); i < len(spans) {
		return spans[i]
	}
	return timeline.Span{}
}

// ahead returns the next present time and the next away time that can still
// overrule the inner policy, and whether each does so now.
func (c calendar) ahead(q Query) (present, away timeline.Span, isPresent, isAway bool) {
	reach := q.Now.Add(q.Lead)
	present, away = firstEndingAfter(c.present, q.Now), firstEndingAfter(c.away, reach)
	return present, away, !present.Empty() && !present.Start.After(reach), away.Contains(q.Now)
}

func (c calendar) Decide(q Query) Verdict {
	present, away, isPresent, isAway := c.ahead(q)
	if isPresent {
		return Verdict{Until: present.End}
	}
	if isAway {
		// No present time starts before the away time ends.
		return Verdict{Lend: true, Until: away.End.Add(-q.Lead)}
	}
	verdict := c.Policy.Decide(q)
	verdict.Until = timeline.Sooner(verdict.Until, away.Start)
	if !present.Empty() {
		verdict.Until = timeline.Sooner(verdict.Until, present.Start.Add(-q.Lead))
	}
	return verdict
}

func (c calendar) Explain(q Query) Explanation {
	say := func(t time.Time) string { return timeline.SayTime(t, q.Now, c.zone) }
	present, away, isPresent, isAway := c.ahead(q)
	switch {
	case present.Contains(q.Now):
		return Explanation{Because: "your calendar has you here until " + say(present.End)}
	case isPresent:
		return Explanation{Because: "your calendar has you here from " + say(present.Start), Return: present.Start}
	case isAway:
		return Explanation{Because: "your calendar has you away until " + say(away.End), Return: away.End}
	}
	said := c.Policy.Explain(q)
	said.Return = timeline.Sooner(said.Return, present.Start)
	return said
}

// Barred returns the next time in which a policy's calendar forbids lending, with the
// lead before it. It may have begun, and is empty if there is none.
func Barred(p Policy, q Query) timeline.Span {
	if o, wrapped := p.(odds); wrapped {
		p = o.Policy
	}
	c, _ := p.(calendar)
	next := firstEndingAfter(c.present, q.Now)
	if !next.Empty() {
		next.Start = next.Start.Add(-q.Lead)
	}
	return next
}
