package joblog

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"sublet/internal/format/table"
	"sublet/internal/model/workload"
)

// slurmNumber is a number, which from Slurm 23.02 on may be an object that says
// whether it is set. Its zero value is not set.
type slurmNumber struct {
	Set, Infinite bool
	Number        float64
}

func (n *slurmNumber) UnmarshalJSON(text []byte) (err error) {
	switch text[0] {
	case 'n':
		return nil
	case '{':
		type fields slurmNumber
		return json.Unmarshal(text, (*fields)(n))
	}
	if n.Number, err = strconv.ParseFloat(string(text), 64); err != nil {
		return fmt.Errorf("%.40q is not a number", text)
	}
	n.Set = true
	return nil
}

func (n slurmNumber) get() float64 {
	if !n.Set || n.Infinite {
		return workload.Unknown
	}
	return n.Number
}

// slurmState is a word, or from 23.11 on a list: the state, and then its flags.
type slurmState string

func (s *slurmState) UnmarshalJSON(text []byte) error {
	if text[0] != '[' {
		return json.Unmarshal(text, (*string)(s))
	}
	var words []string
	err := json.Unmarshal(text, &words)
	*s = slurmState(cmp.Or(words...))
	return err
}

// slurmResources are counts of trackable resources, by type.
type slurmResources []struct {
	Type  string
	Count slurmNumber
}

func (resources slurmResources) count(kind string) float64 {
	for _, resource := range resources {
		if resource.Type == kind {
			return resource.Count.get()
		}
	}
	return workload.Unknown
}

type slurmCPU struct{ Seconds, Microseconds slurmNumber }

func (c slurmCPU) get() float64 { return max(0, c.Seconds.get()) + max(0, c.Microseconds.get())/1e6 }

// slurmJob is the part of a job in sacct's JSON that a log needs.
type slurmJob struct {
	id                                                    slurmNumber
	cluster, user, group, account, name, partition, nodes string

	time struct {
		Submission, Start, End, Elapsed, Limit slurmNumber
		Total                                  slurmCPU
	}
	state    struct{ Current slurmState }
	required struct{ CPUs slurmNumber }
	tres     struct{ Allocated, Requested slurmResources }
}

// slurmStep holds what a step used. Slurm files a task's peak memory, in bytes,
// under "requested".
type slurmStep struct {
	Time  struct{ Total slurmCPU }
	Tasks struct{ Count slurmNumber }
	Tres  struct{ Requested struct{ Max slurmResources } }
}

func sniffSacctJSON(in *table.Input) bool {
	return hasJSONKey(in, "allocation_nodes", "derived_exit_code") || hasJSONKey(in, "jobs") && hasJSONKey(in, "Slurm", "slurm", "submission")
}

// readSacctJSON reads the output of sacct --json, from Slurm 21.08 on.
func readSacctJSON(in *table.Input) (workload.Log, error) {
	stream, jobs := newJSONStream(in), newBuilder(in)
	var job slurmJob
	fields := job.fields()
	readJob := func() error { return job.read(stream, fields, jobs) }
	err := stream.documents(readJob, func() error {
		return stream.object(func(key string) error {
			switch key {
			case "jobs":
				return stream.list(readJob)
			case "errors":
				return readSlurmErrors(stream)
			}
			return stream.value(&skippedJSON{})
		})
	})
	if err != nil {
		return workload.Log{}, stream.fail(err)
	}
	if len(jobs.jobs) == 0 {
		return workload.Log{}, in.At(1, errSacctEmpty)
	}
	return jobs.finish()
}

// readSlurmErrors passes on the first thing that sacct itself says went wrong.
func readSlurmErrors(stream *jsonStream) error {
	var failures []struct{ Description, Error string }
	err := stream.value(&failures)
	if len(failures) > 0 && len(stream.in.Summary.Notes) == 0 {
		stream.in.Summary.Notef("sacct reported the error %.200q, so jobs may be missing.", cmp.Or(failures[0].Description, failures[0].Error))
	}
	return err
}

// read decodes the next job into j, through its fields, and adds it to the log.
func (j *slurmJob) read(stream *jsonStream, fields map[string]any, jobs *builder) error {
	*j = slurmJob{}
	var usedKB, cpu float64
	jobs.line = stream.line()
	err := stream.object(func(key string) error {
		if key != "steps" {
			return stream.value(cmp.Or[any](fields[key], &skippedJSON{}))
		}
		return stream.list(func() error {
			var step slurmStep
			err := stream.value(&step)
			usedKB = max(usedKB, step.Tres.Requested.Max.count("mem")/1024*max(1, step.Tasks.Count.get()))
			cpu += step.Time.Total.get()
			stream.in.Skip(jobs.line, jobSteps)
			return err
		})
	})
	if err != nil {
		return err
	}
	if !j.time.Submission.Set {
		return errors.New("the job has no time.submission, so this is not sacct's output" + sacctRemedy)
	}
	record, err := j.record()
	if err != nil {
		return err
	}
	// Some releases leave the job's own total at zero.
	record.usedKB, record.cpu = usedKB, table.KnownSeconds(max(cpu, j.time.Total.get()))
	return jobs.add(&record)
}

// fields returns where the value of each wanted key goes.
func (j *slurmJob) fields() map[string]any {
	return map[string]any{
		"job_id": &j.id, "cluster": &j.cluster, "user": &j.user, "group": &j.group, "account": &j.account, "name": &j.name,
		"partition": &j.partition, "nodes": &j.nodes, "time": &j.time, "state": &j.state, "required": &j.required, "tres": &j.tres,
	}
}

func (j *slurmJob) record() (record, error) {
	r := newRecord()
	if r.number = knownCount(j.id.get()); r.number > 0 {
		r.id = strconv.Itoa(r.number)
	}
	r.cluster, r.user, r.group, r.application, r.partition = j.cluster, j.user, cmp.Or(j.account, j.group), j.name, j.partition
	var errs [3]error
	r.submit, errs[0] = unixTime("time.submission", j.time.Submission.get())
	r.start, errs[1] = unixTime("time.start", slurmInstant(j.time.Start))
	r.end, errs[2] = unixTime("time.end", slurmInstant(j.time.End))
	r.run, r.limit = table.KnownSeconds(j.time.Elapsed.get()), table.KnownSeconds(60*j.time.Limit.get())
	r.procs, r.requestedProcs = knownCount(j.tres.Allocated.count("cpu")), knownCount(j.required.CPUs.get())
	// As in sacct's text, a job that has been given nothing has the size that it asked for.
	r.procs = cmp.Or(max(0, r.procs), r.requestedProcs)
	r.requestedKB = 1024 * j.tres.Requested.count("mem")
	if !r.setState(string(j.state.Current)) {
		r.remarks = append(r.remarks, unknownStateRemark)
	}
	r.correctPhase(j.nodes, true)
	return r, cmp.Or(errs[:]...)
}

// slurmInstant returns workload.Unknown for the 32-bit marks that Slurm writes for a
// time that never came.
func slurmInstant(n slurmNumber) float64 {
	if n.Number == 1<<32-2 || n.Number == 1<<32-1 {
		return workload.Unknown
	}
	return n.get()
}
