package joblog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"

	"sublet/internal/format/table"
	"sublet/internal/model/workload"
)

// maxRecords is the most jobs of a batch system's log. Each is held with its id
// until all have been sorted.
const maxRecords = 5_000_000

var errNoJob = errors.New("the file holds no job")

var phaseRemarks = map[jobPhase]string{
	phaseWaiting:  "kept with unknown run time: jobs still waiting",
	phaseNeverRan: "kept with unknown run time: jobs that never started",
	phaseRunning:  "kept with unknown run time: jobs still running",
}

type jobKey struct{ cluster, id string }

// gathered is a job whose names are still numbered in the order of the file.
type gathered struct {
	workload.Job
	key    jobKey
	submit time.Time
	phase  jobPhase
	line   int32
	// stepKB is the most memory that one of its steps used.
	stepKB float64
}

// jobGatherer turns records, in any order, into one and the same log.
type jobGatherer struct {
	in *table.Input
	// line is that of the record in hand.
	line int
	// origin is what submit times count from, in a log that has no dates.
	origin time.Time
	jobs   []*gathered
	// numbers and spelling hold the names of users, groups, applications and queues alike.
	numbers  map[string]int
	spelling []string
	// steps are those that used memory.
	steps []jobStep
}

func newJobGatherer(in *table.Input) *jobGatherer {
	return &jobGatherer{in: in, numbers: map[string]int{}}
}

func (g *jobGatherer) name(text string) int {
	text = norm.NFC.String(text)
	number, known := g.numbers[text]
	if !known {
		text, number = strings.Clone(text), len(g.spelling)
		g.numbers[text], g.spelling = number, append(g.spelling, text)
	}
	return number
}

func (g *jobGatherer) key(cluster, id string) jobKey {
	at := g.name(cluster)
	return jobKey{g.spelling[at], strings.Clone(id)}
}

func (g *jobGatherer) add(r *jobRecord) error {
	if len(g.jobs) == maxRecords {
		return fmt.Errorf("more than %d jobs, which is the limit; export a shorter period", maxRecords)
	}
	if err := r.settle(); err != nil {
		return err
	}
	if r.phase != phaseWaiting && !r.start.IsZero() && r.start.Before(r.submit) {
		g.in.Tally(g.line, "kept with unknown wait: the start is before the submit time")
	}
	for _, remark := range slices.Compact(r.remarks) {
		g.in.Tally(g.line, remark)
	}
	job := &gathered{r.job(), g.key(r.cluster, r.id), r.submit, r.phase, int32(g.line), 0}
	job.User, job.Group, job.Application = g.name(r.user), g.name(r.group), g.name(r.application)
	job.Queue, job.Partition = g.name(cmp.Or(r.queue, r.partition)), g.name(r.partition)
	g.jobs = append(g.jobs, job)
	return nil
}

// finish returns the jobs in order of submission, with the log's start in the
// zone of the first.
func (g *jobGatherer) finish() (workload.Log, error) {
	if len(g.jobs) == 0 {
		return workload.Log{}, g.in.At(max(1, g.line), errNoJob)
	}
	slices.SortFunc(g.jobs, g.compare)
	g.dropRepeats()
	g.assignSteps()
	first, last := g.jobs[0], g.jobs[len(g.jobs)-1]
	if last.submit.Sub(first.submit) > table.MaxExtent {
		return workload.Log{}, g.in.At(int(last.line), fmt.Errorf("this job is of %d and that in line %d of %d, and the limit is %d years",
			last.submit.Year(), first.line, first.submit.Year(), table.MaxYears))
	}
	log, origin := workload.Log{Jobs: make([]workload.Job, len(g.jobs))}, g.origin
	if origin.IsZero() {
		origin = first.submit.Truncate(time.Second)
		log.Start = origin
		if g.in.Zone == nil && origin.Location() == time.UTC {
			g.in.Summary.Say("The log's days and hours are those of UTC. Name the site's zone with --tz.")
		}
	}
	for i, job := range g.jobs {
		job.Submit = job.submit.Sub(origin).Round(time.Microsecond)
		if job.MemoryKB < 0 && job.phase == phaseOver {
			job.MemoryKB = kbEach(job.stepKB, job.Procs)
		}
		if remark, unfinished := phaseRemarks[job.phase]; unfinished {
			g.in.Tally(int(job.line), remark)
		}
		log.Jobs[i] = job.Job
	}
	g.numberJobs(log.Jobs)
	g.numberNames(&log)
	return log, nil
}

// compare puts the records of one job together, the most advanced first.
func (g *jobGatherer) compare(a, b *gathered) int {
	if order := a.submit.Compare(b.submit); order != 0 {
		return order
	}
	return cmp.Or(
		cmp.Compare(a.Number, b.Number), cmp.Compare(len(a.key.id), len(b.key.id)), cmp.Compare(a.key.id, b.key.id), cmp.Compare(a.key.cluster, b.key.cluster),
		cmp.Compare(b.phase, a.phase), cmp.Compare(a.Wait, b.Wait), cmp.Compare(a.Run, b.Run), cmp.Compare(a.Size(), b.Size()),
		cmp.Compare(g.spelling[a.User], g.spelling[b.User]), cmp.Compare(g.spelling[a.Application], g.spelling[b.Application]))
}

// dropRepeats keeps one record of a job that overlapping exports both hold. A
// job that was requeued has a record for each run, and keeps them all.
func (g *jobGatherer) dropRepeats() {
	kept := g.jobs[:1]
	for _, job := range g.jobs[1:] {
		last := kept[len(kept)-1]
		sameRun := job.phase != phaseOver || job.Wait == last.Wait && job.Run == last.Run
		if job.key.id != "" && job.key == last.key && job.submit.Equal(last.submit) && sameRun {
			g.in.Skip(int(job.line), "repeats of a job")
			continue
		}
		kept = append(kept, job)
	}
	g.jobs = kept
}

// numberJobs leaves jobs their own numbers, if all have one and no two the same.
func (g *jobGatherer) numberJobs(jobs []workload.Job) {
	numbers := make([]int, len(jobs))
	for i := range jobs {
		numbers[i] = jobs[i].Number
	}
	slices.Sort(numbers)
	if numbers[0] > 0 && len(slices.Compact(numbers)) == len(jobs) {
		return
	}
	g.in.Summary.Say("Jobs are numbered in order of submission, since their ids are not all different numbers.")
	seen := make(map[jobKey]bool, len(jobs))
	for i, job := range g.jobs {
		jobs[i].Number = i + 1
		if job.key.id != "" && seen[job.key] {
			g.in.Tally(int(job.line), "kept as separate jobs: later runs under one id, as after a requeue")
		}
		seen[job.key] = true
	}
}

// numberNames numbers each kind of name from 1, in order of first use.
func (g *jobGatherer) numberNames(log *workload.Log) {
	var numbers [5][]int32
	var used [5]int32
	for kind := range numbers {
		numbers[kind] = make([]int32, len(g.spelling))
	}
	for i := range log.Jobs {
		job := &log.Jobs[i]
		for kind, field := range [...]*int{&job.User, &job.Group, &job.Application, &job.Queue, &job.Partition} {
			name, number := g.spelling[*field], &numbers[kind][*field]
			switch {
			case name == "":
				*number = workload.Unknown
			case *number == 0:
				used[kind]++
				*number = used[kind]
				if field == &job.Queue && saysInteractive(name) && len(log.Interactive) < swfMaxQueues {
					log.Interactive = append(log.Interactive, int(*number))
				}
			}
			*field = int(*number)
		}
	}
}
