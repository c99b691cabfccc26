package format

import (
	"regexp"
	"strings"
	"testing"

	"sublet/internal/format/joblog"
	"sublet/internal/format/table"
)

// condorSample is made up, newest first: a job that was removed while it
// waited, one that was evicted once and then failed, and one that went well.
const (
	condorSample = `ClusterId = 12
ProcId = 0
Owner = "bo"
QDate = 1741000200
JobStatus = 3
CompletionDate = 0
EnteredCurrentStatus = 1741000260
RemoteWallClockTime = 0.0
RequestCpus = 1

ClusterId = 11
ProcId = 0
Owner = "ann"
Cmd = "/home/ann/sim"
QDate = 1741000100
JobStatus = 4
ExitCode = 2
NumJobStarts = 2
JobStartDate = 1741000110
JobCurrentStartDate = 1741000500
CompletionDate = 1741000600
RemoteWallClockTime = 400.0
CommittedSuspensionTime = 30
RequestMemory = ifThenElse(MemoryUsage =!= undefined,MemoryUsage,1)

ClusterId = 10
ProcId = 0
Owner = "ann"
AcctGroup = "lab"
Cmd = "/home/ann/sim"
QDate = 1741000000
JobStatus = 4
ExitBySignal = false
JobCurrentStartDate = 1741000020
CompletionDate = 1741000081
LastRemoteWallClockTime = 60.0
RemoteUserCpu = 100.0
RemoteSysCpu = 2.0
RequestCpus = 2
RequestMemory = 2048
ResidentSetSize = 5000
AllowedExecuteDuration = 600
`
	condorWant = `10 0 20 60 2 51 2500 2 600 1048576 1 1 1 1 -1 -1 -1 -1
11 100 400 70 1 -1 -1 1 -1 -1 0 1 -1 1 -1 -1 -1 -1
12 200 60 -1 1 -1 -1 1 -1 -1 5 2 -1 -1 -1 -1 -1 -1
`
)

// condorJSON returns the sample's jobs as objects, with a separator between them.
func condorJSON(separator string) string {
	text := regexp.MustCompile(`ifThenElse.*`).ReplaceAllString(condorSample, `"\/Expr($0)\/"`)
	text = regexp.MustCompile(`(?m)^(\w+) = (.*)\n`).ReplaceAllString(text, `"$1": $2,`)
	return "{" + strings.ReplaceAll(strings.TrimSuffix(text, ","), ",\n", "}"+separator+"{") + "}"
}

func TestCondorGivesTheSameJobsInEveryForm(t *testing.T) {
	for _, text := range []string{
		condorSample,
		"$ condor_history -long\r\n" + strings.ReplaceAll(strings.ToUpper(condorSample), "\n", "\r\n"),
		strings.ReplaceAll(condorSample, "\n\n", "\n*** Offset = 0 ClusterId = 1 ProcId = 0\n"),
		"[\n" + condorJSON("\n,\n") + "\n]\n",
		condorJSON("\n"),
	} {
		expectJobs(t, text, table.Options{}, condorWant, "1 kept with unknown run time: jobs that never started", "1 given one processor", "1 kept with their last run only")
	}
}

func TestCondorThatLacksSomethingIsRefusedWithTheCommand(t *testing.T) {
	expectRefusals(t, table.Options{}, map[string]string{
		" ID     OWNER   SUBMITTED   RUN_TIME     ST COMPLETED   CMD\n12.0 bo 3/5 18:01 0+00:00:00 C 3/5 18:01 sim\n": joblog.CondorCommand,
		"<?xml version=\"1.0\"?>\n<classads>\n":        joblog.CondorCommand,
		"ClusterId = 1\nOwner = \"ann\"\n":             joblog.CondorCommand,
		`[{"ClusterId": 1}]`:                           joblog.CondorCommand,
		strings.ReplaceAll(condorSample, "\n\n", "\n"): "jobs:10: one job has ClusterId twice",
		"QDate = 1741000000\nJobStat":                  "jobs:2: \"JobStat\" is not an attribute",
		"QDate = 253402300000\nJobStatus = 4":          "outside the years",
		"[" + condorJSON(","):                          "cut short",
	})
}

func FuzzCondorLong(f *testing.F) { fuzzJobs(f, "condor", condorSample) }

func FuzzCondorJSON(f *testing.F) {
	fuzzJobs(f, "condor-json", "["+condorJSON(",")+"]", condorJSON("\n"))
}
