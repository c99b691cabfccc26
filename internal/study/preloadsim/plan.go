package preloadsim

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"sublet/internal/format/report"
	"sublet/internal/model/preload"
)

// PlanReport is what a policy would load at one moment.
type PlanReport struct {
	At       time.Time     `json:"at"`
	Policy   string        `json:"policy"`
	Requests int           `json:"requests"`
	Machines int           `json:"machines"`
	Loads    []PlannedLoad `json:"loads"`
	// LeftEmpty counts the free machines that are given nothing.
	LeftEmpty int `json:"left_empty"`
}

// PlanAt has a policy learn from the lab's requests up to now, and says what it would
// then load onto the machines. The lab's own count of machines is not used.
func PlanAt(lab Lab, settings preload.Settings, now time.Time, machines []preload.Machine) (PlanReport, error) {
	p := PlanReport{At: now, Policy: settings.Label(), Machines: len(machines), Loads: []PlannedLoad{}}
	planner, err := preload.NewPlanner(settings, lab.Images)
	if err != nil {
		return p, err
	}
	for _, request := range lab.Requests {
		if !request.Arrival.After(now) {
			planner.Observe(request)
			p.Requests++
		}
	}
	for _, r := range lab.Reservations {
		planner.Reserve(r)
	}
	for _, m := range machines {
		if m.State == preload.Empty {
			p.LeftEmpty++
		}
	}
	for _, load := range planner.Plan(now, machines).Loads {
		if machines[load.Machine].State == preload.Empty {
			p.LeftEmpty--
		}
		p.Loads = append(p.Loads, PlannedLoad{machines[load.Machine].Name, load.Image, load.Replaces, load.Reason})
	}
	return p, nil
}

// PlannedLoad is a load, with its machine by name.
type PlannedLoad struct {
	Machine  string `json:"machine"`
	Image    string `json:"image"`
	Replaces string `json:"replaces,omitempty"`
	Reason   string `json:"reason"`
}

// Describe writes the report as text.
func (p PlanReport) Describe(w io.Writer) error {
	fmt.Fprintf(w, "At %s, after %s, %s would begin %s on %s.\n", p.At.Format(time.RFC3339), report.Count(p.Requests, "request"),
		p.Policy, report.Count(len(p.Loads), "load"), report.Count(p.Machines, "machine"))
	if p.LeftEmpty > 0 {
		fmt.Fprintf(w, "It leaves %s empty: it wants no further copy, or has reached its budget or limit.\n", report.Count(p.LeftEmpty, "machine"))
	}
	if len(p.Loads) == 0 {
		return nil
	}
	table := report.Table{{}, {"Machine", "Load", "In place of", "Why"}}
	for _, load := range p.Loads {
		table.Add(load.Machine, load.Image, cmp.Or(load.Replaces, "-"), load.Reason)
	}
	return table.Write(w)
}
