package hubapi

import (
	"fmt"

	"sublet/internal/model/placement"
)

// Job asks where to run. Nothing is reserved.
type Job struct {
	placement.Question
	Needs Needs `json:"needs,omitzero"`
	Named bool  `json:"named,omitempty" doc:"Take only machines whose names the caller may be told."`
}

// Placement says where to run. Its machines are only those that the caller may
// see one by one.
type Placement struct {
	placement.Answer
	Nodes   []string `json:"nodes" doc:"What their batch system calls the machines, in the same order."`
	Private int      `json:"private,omitempty" doc:"The private desks that it takes as well. The figures are then rounded, and from their rooms' pooled habits."`
	Unable  int      `json:"unable,omitempty" doc:"The machines that cannot run a job, which makes this a plan."`
}

// SayUnable says that an answer counts on machines that cannot run a job.
func SayUnable(machines int) string {
	return fmt.Sprintf("This is only a plan: %d of its machines cannot run a job, being known just from a trace, or having no batch system.", machines)
}
