package joblog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"sublet/internal/format/table"
	"sublet/internal/model/workload"
)

// CondorCommand prints a pool's history in a form that sublet reads.
const CondorCommand = "condor_history -long > jobs.txt"

const condorRemedy = "; export the jobs with:\n  " + CondorCommand

// condorSummary is the header of the default listing, or the root of the XML one.
var condorSummary = regexp.MustCompile(`(?m)^ *ID +OWNER +SUBMITTED +RUN_TIME|^<classads>`)

func sniffCondorLong(in *table.Input) bool {
	return condorSummary.MatchString(in.Head) || slices.ContainsFunc(in.HeadLines(), func(line string) bool {
		name, _, _ := strings.Cut(line, " = ")
		return name != line && (strings.EqualFold(name, "QDate") || strings.EqualFold(name, "ClusterId"))
	})
}

func sniffCondorJSON(in *table.Input) bool { return hasJSONKey(in, "QDate", "ClusterId") }

// readCondorLong reads the output of condor_history -long, or a history file
// itself: lines of "Name = value", with a blank line or a banner after each job.
func readCondorLong(in *table.Input) (workload.Log, error) {
	if at := condorSummary.FindStringIndex(in.Head); at != nil {
		lack := "this is condor_history's short listing, which has no years, no start times and no processors"
		if in.Head[at[0]] == '<' {
			lack = "this is condor_history's XML, which sublet does not read"
		}
		return workload.Log{}, in.At(1+strings.Count(in.Head[:at[0]], "\n"), errors.New(lack+condorRemedy))
	}
	jobs, ad := newBuilder(in), condorAd{}
	begun := false
	flush := func() error {
		defer clear(ad)
		if len(ad) == 0 {
			return nil
		}
		return ad.addTo(jobs)
	}
	last, err := in.EachLine(func(number int, line []byte) error {
		name, value, isAttribute := cutAttribute(line)
		switch {
		case isAttribute:
			begun = true
			if len(ad) == 0 {
				jobs.line = number
			}
			return ad.set(name, value)
		case len(bytes.TrimSpace(line)) == 0 || bytes.HasPrefix(line, []byte("***")) || bytes.HasPrefix(line, []byte("-- ")):
			return flush()
		case begun:
			return fmt.Errorf("%.60q is not an attribute, as in QDate = 1741197605", line)
		}
		in.Skip(number, "lines above the first job")
		return nil
	})
	if err != nil {
		return workload.Log{}, err
	}
	if err := flush(); err != nil {
		return workload.Log{}, in.At(last, err)
	}
	return jobs.finish()
}

func cutAttribute(line []byte) (name, value []byte, ok bool) {
	name, value, ok = bytes.Cut(line, []byte("="))
	name = bytes.TrimSpace(name)
	return name, bytes.TrimSpace(value), ok && len(name) > 0 && !bytes.ContainsAny(name, " \t")
}

// readCondorJSON reads the output of condor_history -json or -jsonl.
func readCondorJSON(in *table.Input) (workload.Log, error) {
	stream, jobs, ad := newJSONStream(in), newBuilder(in), condorAd{}
	attributes := map[string]json.RawMessage{}
	readJob := func() error {
		clear(ad)
		clear(attributes)
		jobs.line = stream.line()
		if err := stream.value(&attributes); err != nil {
			return err
		}
		for name, value := range attributes {
			if err := ad.set([]byte(name), value); err != nil {
				return err
			}
		}
		return ad.addTo(jobs)
	}
	if err := stream.documents(readJob, readJob); err != nil {
		return workload.Log{}, stream.fail(err)
	}
	return jobs.finish()
}

// condorAd holds the wanted attributes of one job as they were written, by
// their names in lower case.
type condorAd map[string]string

var condorWanted = func() map[string]string {
	wanted := map[string]string{}
	for name := range strings.FieldsSeq(`clusterid procid globaljobid qdate jobstartdate jobcurrentstartdate
		completiondate enteredcurrentstatus jobstatus exitcode exitbysignal remotewallclocktime lastremotewallclocktime
		committedsuspensiontime numjobstarts remoteusercpu remotesyscpu requestcpus cpusprovisioned maxhosts requestmemory
		residentsetsize residentsetsize_raw allowedexecuteduration maxruntime owner user acctgroup cmd interactivejob`) {
		wanted[name] = name
	}
	return wanted
}()

func (ad condorAd) set(name, value []byte) error {
	var room [32]byte
	if len(name) > len(room) {
		return nil
	}
	for i, letter := range name {
		room[i] = letter
		if 'A' <= letter && letter <= 'Z' {
			room[i] += 'a' - 'A'
		}
	}
	key, wanted := condorWanted[string(room[:len(name)])]
	if !wanted {
		return nil
	}
	if earlier, twice := ad[key]; twice && earlier != string(value) {
		return fmt.Errorf("one job has %s twice; a blank line belongs between jobs", name)
	}
	ad[key] = string(value)
	return nil
}

// number returns the first of the attributes that is a plain number, or -1. An
// expression has no value without the machine that the job ran on.
func (ad condorAd) number(names ...string) float64 {
	for _, name := range names {
		if text := ad[name]; text != "" {
			if value, ok := swfNumber([]byte(text)); ok && value >= 0 {
				return value
			}
		}
	}
	return -1
}

func (ad condorAd) text(name string) string {
	value := ad[name]
	if !strings.HasPrefix(value, `"`) {
		return ""
	}
	if unquoted := ""; strings.Contains(value, `\`) && json.Unmarshal([]byte(value), &unquoted) == nil {
		return unquoted
	}
	return strings.Trim(value, `"`)
}

func (ad condorAd) isTrue(name string) bool { return strings.EqualFold(ad[name], "true") }

func (ad condorAd) addTo(jobs *builder) error {
	if ad.number("qdate") <= 0 || ad.number("jobstatus") < 0 {
		return errors.New("the job that ends here lacks QDate or JobStatus" + condorRemedy)
	}
	r := newRecord()
	ad.readNames(&r)
	ad.readResources(&r)
	if err := ad.readTimes(&r); err != nil {
		return err
	}
	if ad.number("numjobstarts") > 1 {
		r.remarks = append(r.remarks, "kept with their last run only: jobs that started more than once")
	}
	return jobs.add(&r)
}

func (ad condorAd) readNames(r *record) {
	r.cluster, _, _ = strings.Cut(ad.text("globaljobid"), "#")
	if ad["clusterid"] != "" && ad["procid"] != "" {
		r.id, r.number = ad["clusterid"]+"."+ad["procid"], knownCount(ad.number("clusterid"))
	}
	r.user, r.group = cmp.Or(ad.text("owner"), ad.text("user")), ad.text("acctgroup")
	// A history that was made from an event log knows no command.
	if command := ad.text("cmd"); command != "???" {
		r.application = command
	}
	if ad.isTrue("interactivejob") {
		r.queue = "interactive"
	}
}

func (ad condorAd) readResources(r *record) {
	// A job of the parallel universe asks for as much again on each of its hosts.
	hosts := max(1, ad.number("maxhosts"))
	if ad.number("requestcpus", "cpusprovisioned") < 0 {
		r.remarks = append(r.remarks, "given one processor, HTCondor's default: RequestCpus is missing or not a number")
	}
	r.requestedProcs = knownCount(hosts * max(1, ad.number("requestcpus", "cpusprovisioned")))
	r.procs = knownCount(hosts * max(1, ad.number("cpusprovisioned", "requestcpus")))
	r.requestedKB, r.usedKB = hosts*1024*ad.number("requestmemory"), hosts*ad.number("residentsetsize_raw", "residentsetsize")
	r.cpu = table.KnownSeconds(max(0, ad.number("remoteusercpu")) + max(0, ad.number("remotesyscpu")))
	r.limit = table.KnownSeconds(ad.number("allowedexecuteduration", "maxruntime"))
}

// The values of JobStatus that say more than "waiting".
const (
	condorRunning      = 2
	condorRemoved      = 3
	condorCompleted    = 4
	condorTransferring = 6
	condorSuspended    = 7
)

// readTimes describes the job's last run. RemoteWallClockTime adds up all its
// runs, so it serves only where nothing else is known.
func (ad condorAd) readTimes(r *record) error {
	var errs [3]error
	r.submit, errs[0] = unixTime("QDate", ad.number("qdate"))
	r.start, errs[1] = unixTime("JobCurrentStartDate", ad.number("jobcurrentstartdate", "jobstartdate"))
	r.end, errs[2] = unixTime("CompletionDate", cmp.Or(max(0, ad.number("completiondate")), ad.number("enteredcurrentstatus")))
	switch ad.number("jobstatus") {
	case condorRunning, condorTransferring, condorSuspended:
		r.phase = phaseRunning
	case condorRemoved:
		r.phase, r.status = phaseOver, jobCancelled
	case condorCompleted:
		r.phase, r.status = phaseOver, jobCompleted
		if ad.isTrue("exitbysignal") || ad.number("exitcode") > 0 {
			r.status = jobFailed
		}
	default:
		r.phase = phaseWaiting
	}
	seconds := ad.number("lastremotewallclocktime", "remotewallclocktime")
	if ad.number("lastremotewallclocktime") < 0 && ad.number("numjobstarts") > 1 && !r.start.IsZero() && r.end.After(r.start) {
		seconds = min(seconds, r.end.Sub(r.start).Seconds())
	}
	if seconds >= 0 {
		r.run = table.KnownSeconds(max(0, seconds-max(0, ad.number("committedsuspensiontime"))))
	}
	if r.phase == phaseOver && r.start.IsZero() && r.run <= 0 {
		r.phase = phaseNeverRan
	}
	return cmp.Or(errs[:]...)
}
