package joblog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sort"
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

// entry is a job whose names are still numbered in the order of the file.
type entry struct {
	workload.Job
	key    jobKey
	submit time.Time
	phase  jobPhase
	line   int32
	// stepKB is the most memory that one of its steps used.
	stepKB float64
}

// builder turns records, in any order, into one and the same log.
type builder struct {
	in *table.Input
	// line is that of the current record.
	line int
	// origin is what submit times count from, in a log that has no dates.
	origin time.Time
	jobs   []*entry
	// numbers and names intern the names of users, groups, applications and queues alike.
	numbers map[string]int
	names   []string
	// steps are those that used memory.
	steps []jobStep
}

func newBuilder(in *table.Input) *builder {
	return &builder{in: in, numbers: map[string]int{}}
}

// intern returns the number of a name, which is the same in any Unicode normal form.
func (b *builder) intern(text string) int {
	text = norm.NFC.String(text)
	number, known := b.numbers[text]
	if !known {
		text, number = strings.Clone(text), len(b.names)
		b.numbers[text], b.names = number, append(b.names, text)
	}
	return number
}

func (b *builder) key(cluster, id string) jobKey {
	at := b.intern(cluster)
	return jobKey{b.names[at], strings.Clone(id)}
}

func (b *builder) add(r *record) error {
	if len(b.jobs) == maxRecords {
		return fmt.Errorf("more than %d jobs, which is the limit; export a shorter period", maxRecords)
	}
	if err := r.derive(); err != nil {
		return err
	}
	if r.phase != phaseWaiting && !r.start.IsZero() && r.start.Before(r.submit) {
		b.in.Tally(b.line, "kept with unknown wait: the start is before the submit time")
	}
	for _, remark := range slices.Compact(r.remarks) {
		b.in.Tally(b.line, remark)
	}
	job := &entry{r.job(), b.key(r.cluster, r.id), r.submit, r.phase, int32(b.line), 0}
	job.User, job.Group, job.Application = b.intern(r.user), b.intern(r.group), b.intern(r.application)
	job.Queue, job.Partition = b.intern(cmp.Or(r.queue, r.partition)), b.intern(r.partition)
	b.jobs = append(b.jobs, job)
	return nil
}

// finish returns the jobs in order of submission, with the log's start in the
// zone of the first.
func (b *builder) finish() (workload.Log, error) {
	if len(b.jobs) == 0 {
		return workload.Log{}, b.in.At(max(1, b.line), errNoJob)
	}
	slices.SortFunc(b.jobs, b.compare)
	b.dropRepeats()
	b.assignSteps()
	first, last := b.jobs[0], b.jobs[len(b.jobs)-1]
	if last.submit.Sub(first.submit) > table.MaxExtent {
		return workload.Log{}, b.in.At(int(last.line), fmt.Errorf("this job is of %d and that in line %d of %d, and the limit is %d years",
			last.submit.Year(), first.line, first.submit.Year(), table.MaxYears))
	}
	log, origin := workload.Log{Jobs: make([]workload.Job, len(b.jobs))}, b.origin
	if origin.IsZero() {
		origin = first.submit.Truncate(time.Second)
		log.Start = origin
		if b.in.Zone == nil && origin.Location() == time.UTC {
			b.in.Summary.Notef("The log's days and hours are those of UTC. Name the site's zone with --tz.")
		}
	}
	for i, job := range b.jobs {
		job.Submit = job.submit.Sub(origin).Round(time.Microsecond)
		if job.MemoryKB < 0 && job.phase == phaseOver {
			job.MemoryKB = kbEach(job.stepKB, job.Procs)
		}
		if remark, unfinished := phaseRemarks[job.phase]; unfinished {
			b.in.Tally(int(job.line), remark)
		}
		log.Jobs[i] = job.Job
	}
	b.numberJobs(log.Jobs)
	b.numberNames(&log)
	return log, nil
}

// compare puts the records of one job together, the most advanced first.
func (b *builder) compare(x, y *entry) int {
	if order := x.submit.Compare(y.submit); order != 0 {
		return order
	}
	return cmp.Or(
		cmp.Compare(x.Number, y.Number), cmp.Compare(len(x.key.id), len(y.key.id)), cmp.Compare(x.key.id, y.key.id), cmp.Compare(x.key.cluster, y.key.cluster),
		cmp.Compare(y.phase, x.phase), cmp.Compare(x.Wait, y.Wait), cmp.Compare(x.Run, y.Run), cmp.Compare(x.Size(), y.Size()),
		cmp.Compare(b.names[x.User], b.names[y.User]), cmp.Compare(b.names[x.Application], b.names[y.Application]))
}

// dropRepeats keeps one record of a job that overlapping exports both hold. A
// job that was requeued has a record for each run, and keeps them all.
func (b *builder) dropRepeats() {
	kept := b.jobs[:1]
	for _, job := range b.jobs[1:] {
		last := kept[len(kept)-1]
		sameRun := job.phase != phaseOver || job.Wait == last.Wait && job.Run == last.Run
		if job.key.id != "" && job.key == last.key && job.submit.Equal(last.submit) && sameRun {
			b.in.Skip(int(job.line), "repeats of a job")
			continue
		}
		kept = append(kept, job)
	}
	b.jobs = kept
}

// numberJobs leaves jobs their own numbers, if all have one and no two the same.
func (b *builder) numberJobs(jobs []workload.Job) {
	numbers := make([]int, len(jobs))
	for i := range jobs {
		numbers[i] = jobs[i].Number
	}
	slices.Sort(numbers)
	if numbers[0] > 0 && len(slices.Compact(numbers)) == len(jobs) {
		return
	}
	b.in.Summary.Notef("Jobs are numbered in order of submission, since their ids are not all different numbers.")
	seen := make(map[jobKey]bool, len(jobs))
	for i, job := range b.jobs {
		jobs[i].Number = i + 1
		if job.key.id != "" && seen[job.key] {
			b.in.Tally(int(job.line), "kept as separate jobs: later runs under one id, as after a requeue")
		}
		seen[job.key] = true
	}
}

// numberNames numbers each kind of name from 1, in order of first use.
func (b *builder) numberNames(log *workload.Log) {
	var numbers [5][]int32
	var used [5]int32
	for kind := range numbers {
		numbers[kind] = make([]int32, len(b.names))
	}
	for i := range log.Jobs {
		job := &log.Jobs[i]
		for kind, field := range [...]*int{&job.User, &job.Group, &job.Application, &job.Queue, &job.Partition} {
			name, number := b.names[*field], &numbers[kind][*field]
			switch {
			case name == "":
				*number = workload.Unknown
			case *number == 0:
				used[kind]++
				*number = used[kind]
				if field == &job.Queue && describesInteractive(name) && len(log.Interactive) < swfMaxQueues {
					log.Interactive = append(log.Interactive, int(*number))
				}
			}
			*field = int(*number)
		}
	}
}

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
func (b *builder) addStep(cluster, id string, start time.Time, usedKB float64) {
	b.in.Skip(b.line, jobSteps)
	if usedKB > 0 && len(b.steps) < table.MaxRows {
		b.steps = append(b.steps, jobStep{b.key(cluster, id), max(0, start.Unix()), int32(b.line), usedKB})
	}
}

// assignSteps gives each step to the last run that began before it. The jobs are sorted.
func (b *builder) assignSteps() {
	if len(b.steps) == 0 {
		return
	}
	runs := map[jobKey][]*entry{}
	for _, job := range b.jobs {
		if job.phase == phaseOver || job.phase == phaseRunning {
			runs[job.key] = append(runs[job.key], job)
		}
	}
	for _, step := range b.steps {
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
