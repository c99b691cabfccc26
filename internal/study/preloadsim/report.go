package preloadsim

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"sublet/internal/format/report"
	"sublet/internal/model/preload"
	"sublet/internal/model/timeline"
)

// Outcome is the report on one policy.
type Outcome struct {
	// ErlangB is the blocking that the formula gives, where it applies.
	ErlangB *float64 `json:"erlang_b,omitempty"`
	Result
}

func sayMeanWait(seconds float64) string {
	if seconds < 60 {
		return fmt.Sprintf("%.1f s", seconds)
	}
	return timeline.SayDuration(time.Duration(seconds * float64(time.Second)))
}

// Describe writes the report as text.
func (o Outcome) Describe(w io.Writer) error {
	fmt.Fprintf(w, "Policy %s: %s for %s, on %s.\n\n", o.Policy, report.Count(o.Requests, "request"),
		report.Count(len(o.Images), "image"), report.Count(o.Machines, "machine"))
	blocked := report.Count(o.Blocked, "request")
	if o.ErlangB != nil {
		blocked += "; Erlang B gives " + report.Percent(*o.ErlangB)
	}
	summary := report.Table{
		{"Mean wait", sayMeanWait(o.MeanWait), fmt.Sprintf("%.3f of the wait with no preloading", o.WaitRatio)},
		{"Hit rate", report.Percent(o.HitRate), "found their image ready"},
		{"Blocked", report.Percent(o.Blocking), blocked},
		{"Loads", fmt.Sprintf("%.2f a request", o.LoadsPerRequest), report.Count(o.Loads, "load")},
		{"Utilisation", report.Percent(o.Utilisation), "of the machines' time was held by users"},
	}
	if r := o.Reserved; r != nil {
		summary.Add("Reserved", report.Count(r.Machines, "machine"), fmt.Sprintf("%d ready on time, %d late, %d not to be had", r.OnTime, r.Late, r.Unserved))
	}
	blank := report.Table{{}}
	return slices.Concat(summary, blank, o.histogram(), blank, o.byImage()).Write(w)
}

func (o Outcome) histogram() report.Table {
	const barWidth = 40
	table := report.Table{{"Wait", "Requests", ""}}
	for i, bin := range o.Histogram {
		label := "none"
		if i > 0 {
			label = "up to " + bin.UpTo.String()
		}
		served := max(1, o.Requests-o.Blocked)
		table.Add(label, strconv.Itoa(bin.Requests), strings.Repeat("#", (barWidth*bin.Requests+served/2)/served))
	}
	return table
}

func (o Outcome) byImage() report.Table {
	const shown = 10
	table := report.Table{{"Image", "Requests", "Mean wait", "Hit rate", "Blocked", "Loads", "Utilisation"}}
	for _, m := range o.Images[:min(shown, len(o.Images))] {
		table.Add(m.Image, strconv.Itoa(m.Requests), sayMeanWait(m.MeanWait), report.Percent(m.HitRate),
			strconv.Itoa(m.Blocked), strconv.Itoa(m.Loads), report.Percent(m.Utilisation))
	}
	if len(o.Images) > shown {
		table.Add(fmt.Sprintf("and %d more, which --json lists", len(o.Images)-shown))
	}
	return table
}

// Comparison is the report on several policies.
type Comparison struct {
	Policies []Result `json:"policies"`
}

// Describe writes the report as text.
func (c Comparison) Describe(w io.Writer) error {
	first := c.Policies[0]
	fmt.Fprintf(w, "%s on %s.\n\n", report.Count(first.Requests, "request"), report.Count(first.Machines, "machine"))
	table := report.Table{{"Policy", "Mean wait", "Of no preloading", "Hit rate", "Blocked", "Loads a request", "Utilisation"}}
	if first.Reserved != nil {
		table[0] = append(table[0], "Reserved on time")
	}
	for _, r := range c.Policies {
		row := []string{r.Policy, sayMeanWait(r.MeanWait), fmt.Sprintf("%.3f", r.WaitRatio), report.Percent(r.HitRate),
			report.Percent(r.Blocking), fmt.Sprintf("%.2f", r.LoadsPerRequest), report.Percent(r.Utilisation)}
		if r.Reserved != nil {
			row = append(row, fmt.Sprintf("%d of %d", r.Reserved.OnTime, r.Reserved.Machines))
		}
		table.Add(row...)
	}
	return table.Write(w)
}

// Sizes is the report on how many machines a target takes.
type Sizes struct {
	Wait     timeline.Seconds `json:"target_wait_s"`
	Blocking float64          `json:"max_blocking"`
	Policies []Size           `json:"policies"`
}

// Describe writes the report as text.
func (s Sizes) Describe(w io.Writer) error {
	fmt.Fprintf(w, "Machines for a mean wait under %s, with at most %s blocked:\n\n", s.Wait, report.Percent(s.Blocking))
	table := report.Table{{"Policy", "Machines", "Mean wait", "Blocked", "Loads a request"}}
	for _, size := range s.Policies {
		machines := strconv.Itoa(size.Machines)
		if !size.Met {
			machines = "not met with " + machines
		}
		table.Add(size.Policy, machines, sayMeanWait(size.MeanWait), report.Percent(size.Blocking), fmt.Sprintf("%.2f", size.LoadsPerRequest))
	}
	if err := table.Write(w); err != nil {
		return err
	}
	if slices.ContainsFunc(s.Policies, func(size Size) bool { return !size.Met && size.Policy == preload.Demand }) {
		fmt.Fprintln(w, "\nDemand never preloads an image before its first request, however many machines there are.")
	}
	return nil
}
