package placement

import (
	"fmt"
	"math"
	"slices"
	"time"

	"sublet/internal/model/forecast/week"
	"sublet/internal/model/timeline"
)

const unsureReason = "this is a rough guess, from history that is short or old"

// explain turns rated machines into a choice. The chances are those for the span.
func (f Fleet) explain(chosen []rated, span timeline.Span) Choice {
	c, cuts := Choice{Span: span, Chance: together(chosen)}, newCutter(f.Now, span)
	for _, r := range chosen {
		caveat := r.caveat(span.Start)
		c.Unsure = c.Unsure || caveat != ""
		c.Picks = append(c.Picks, Pick{r.Name, r.chance, r.sayState(f.Now) + "; " + r.sayHabit(cuts.of(r.Room.zone)) + caveat})
	}
	c.Reason = sayTogether(chosen)
	if c.Unsure {
		c.Reason += "; " + unsureReason
	}
	return c
}

func sayTogether(chosen []rated) string {
	if len(chosen) == 0 {
		return "no machine is needed"
	}
	least, product := 1.0, 1.0
	for _, r := range chosen {
		least, product = min(least, r.chance), product*r.chance
	}
	switch {
	case slices.ContainsFunc(chosen, func(r rated) bool { return r.Present && r.chance == 0 }):
		return "an owner is there now, and too few other machines are free"
	case len(chosen) == 1:
		return "by the habits of the machine and its room, and their use of late"
	case percent(product) == percent(together(chosen)):
		return fmt.Sprintf("each of the %d stays free with a chance of %s or more", len(chosen), percent(least))
	}
	return fmt.Sprintf("each of the %d stays free with a chance of %s or more, and they tend to fill together, which raises the chance of all from %s",
		len(chosen), percent(least), percent(product))
}

func (c *candidate) sayState(now time.Time) string {
	switch {
	case c.Present:
		return "in use now"
	case c.Idle():
		return "idle for " + timeline.SayDuration(max(0, now.Sub(c.IdleSince)))
	}
	return "its state is unknown"
}

func (c *candidate) sayHabit(pieces []piece) string {
	usual := 0.0
	for _, p := range pieces {
		usual += p.length * float64(c.model.returns[p.hour])
	}
	switch used := -math.Expm1(-usual); {
	case used < 0.05:
		return "hardly ever used in these hours"
	case used < 0.25:
		return "seldom used in these hours"
	case used < 0.7:
		return "sometimes used in these hours"
	case c.missed > 3:
		return "usually used in these hours, but not of late"
	}
	return "usually used in these hours"
}

// caveat says why the machine's chance for a start is unsure, if it is.
func (c *candidate) caveat(start time.Time) string {
	switch {
	case len(c.Room.models) == 0 && !c.Room.pooled:
		return "; nothing is known of its room"
	case c.model == c.Room.newcomer && !c.Room.pooled:
		return "; it has no history, so its room's stands in"
	case c.model.history < week.WarmUp.Hours():
		return "; it has under two weeks of history"
	case start.Sub(c.Room.known) > week.Horizon:
		return "; its history ends " + timeline.SayDuration(start.Sub(c.Room.known).Truncate(timeline.Day)) + " before the start"
	}
	return ""
}

// percent never rounds to a certainty.
func percent(chance float64) string { return fmt.Sprintf("%.0f%%", min(100*chance, 99)) }
