package joblog

import (
	"bytes"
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
	jobs, ad := newJobGatherer(in), condorAd{}
	begun := false
	flush := func() error {
		defer clear(ad)
		if len(ad) == 0 {
			return nil
		}
		return ad.addTo(jobs)
	}
	last, err := in.EachRawLine(func(number int, line []byte) error {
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
	walker, jobs, ad := newJSONWalker(in), newJobGatherer(in), condorAd{}
	attributes := map[string]json.RawMessage{}
	readJob := func() error {
		clear(ad)
		clear(attributes)
		jobs.line = walker.line()
		if err := walker.value(&attributes); err != nil {
			return err
		}
		for name, value := range attributes {
			if err := ad.set([]byte(name), value); err != nil {
				return err
			}
		}
		return ad.addTo(jobs)
	}
	if err := walker.documents(readJob, readJob); err != nil {
		return workload.Log{}, walker.fail(err)
	}
	return jobs.finish()
}
