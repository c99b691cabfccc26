package joblog

import (
	"sort"
	"time"

	"sublet/internal/format/table"
)

const jobSteps = "job steps"

// jobStep is a step of one of the runs that have its job's id. A requeue repeats an id,
// and so does a cluster that has used them all up.
type jobStep struct {
	key jobKey
	// start is in Unix seconds, and zero if it is not known.
	start  int64
	line   int32
	usedKB float64
}

// addStep counts a step of a job, which may come before the job itself.
func (g *jobGatherer) addStep(cluster, id string, start time.Time, usedKB float64) {
	g.in.Skip(g.line, jobSteps)
	if usedKB > 0 && len(g.steps) < table.MaxRows {
		g.steps = append(g.steps, jobStep{g.key(cluster, id), max(0, start.Unix()), int32(g.line), usedKB})
	}
}

// assignSteps gives each step to the last run that began before it. The jobs are sorted.
func (g *jobGatherer) assignSteps() {
	if len(g.steps) == 0 {
		return
	}
	runs := map[jobKey][]*gathered{}
	for _, job := range g.jobs {
		if job.phase == phaseOver || job.phase == phaseRunning {
			runs[job.key] = append(runs[job.key], job)
		}
	}
	for _, step := range g.steps {
		own := runs[step.key]
		later := sort.Search(len(own), func(i int) bool {
			if step.start == 0 {
				return own[i].line > step.line
			}
			return own[i].submit.Add(max(0, own[i].Wait)).Unix() > step.start
		})
		if len(own) > 0 {
			run := own[max(0, later-1)]
			run.stepKB = max(run.stepKB, step.usedKB)
		}
	}
}
