package joblog

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"sublet/internal/format/table"
)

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

func (ad condorAd) addTo(jobs *jobGatherer) error {
	if ad.number("qdate") <= 0 || ad.number("jobstatus") < 0 {
		return errors.New("the job that ends here lacks QDate or JobStatus" + condorRemedy)
	}
	r := newJobRecord()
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

func (ad condorAd) readNames(r *jobRecord) {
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

func (ad condorAd) readResources(r *jobRecord) {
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
func (ad condorAd) readTimes(r *jobRecord) error {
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
