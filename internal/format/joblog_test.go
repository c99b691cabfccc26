package format

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"sublet/internal/format/fileio"
	"sublet/internal/format/joblog"
	"sublet/internal/format/table"
	"sublet/internal/model/workload"
)

var jobSamples = flag.String("job-samples", "", "a `folder` with the published samples of sacct and condor_history")

// jobText is what a job log was read as.
type jobText struct {
	workload.Log
	// lines are the jobs in SWF, and said is the summary.
	lines, said string
}

func jobsFrom(content io.Reader, options table.Options) (jobText, error) {
	in, err := Open(fileio.Source{Name: "jobs", Reader: content}, options, JobLog)
	if err != nil {
		return jobText{}, err
	}
	var got jobText
	if got.Log, err = in.Jobs(); err != nil {
		return got, err
	}
	var written strings.Builder
	_ = joblog.WriteSWF(&written, got.Log)
	for line := range strings.Lines(written.String()) {
		if !strings.HasPrefix(line, ";") {
			got.lines += line
		}
	}
	got.said = strings.Join(in.Summary.Notes, "\n")
	for _, tally := range in.Summary.Tallies {
		got.said += fmt.Sprintf("\n%d %s at %s:%d", tally.Rows, tally.Treatment, tally.File, tally.Line)
	}
	return got, nil
}

func jobsIn(text string, options table.Options) (jobText, error) {
	return jobsFrom(strings.NewReader(text), options)
}

// expectJobs reads a log, and compares it with lines of SWF and parts of its summary.
func expectJobs(t *testing.T, text string, options table.Options, want string, said ...string) {
	t.Helper()
	got, err := jobsIn(text, options)
	if err != nil || got.lines != want {
		t.Errorf("%.200q: got %v\n%swant\n%s", text, err, got.lines, want)
	}
	for _, part := range said {
		if !strings.Contains(got.said, part) {
			t.Errorf("the summary lacks %q:\n%s", part, got.said)
		}
	}
}

func expectRefusals(t *testing.T, options table.Options, cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		if _, err := jobsIn(text, options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.200q: got %v, want %q", text, err, want)
		}
	}
}

// checkRoundTrip checks that a reader places its faults, and that what it
// accepts comes back the same from SWF.
func checkRoundTrip(t *testing.T, text string, options table.Options) {
	t.Helper()
	first, err := jobsIn(text, options)
	if err != nil {
		if !strings.HasPrefix(err.Error(), "jobs") {
			t.Errorf("%q: the error does not name the file: %v", text, err)
		}
		return
	}
	var written bytes.Buffer
	if err := joblog.WriteSWF(&written, first.Log); err != nil {
		t.Fatal(err)
	}
	again, err := jobsIn(written.String(), table.Options{Format: "swf"})
	if err != nil || again.lines != first.lines || !again.Start.Equal(first.Start) {
		t.Errorf("%q: %s came back as %s, %v", text, first.lines, again.lines, err)
	}
}

func fuzzJobs(f *testing.F, format string, seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	zone, err := time.LoadLocation("Europe/Lisbon")
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, text string) {
		checkRoundTrip(t, text, table.Options{Zone: zone})
		checkRoundTrip(t, text, table.Options{Format: format, Zone: zone})
	})
}

func TestAnExtremeValueAnywhereGivesAnErrorOrAValidLog(t *testing.T) {
	oneJob, _, _ := strings.Cut(sacctSample, "2_1")
	value := regexp.MustCompile(`[\w:.-]+`)
	for _, sample := range []string{oneJob, sacctFixed, jobTableSample, slurmJSON(slurm23), condorSample} {
		for _, at := range value.FindAllStringIndex(sample, -1) {
			for _, extreme := range []string{"", "1e308", "2147483646", "2562047h"} {
				checkRoundTrip(t, sample[:at[0]]+extreme+sample[at[1]:], table.Options{Zone: time.UTC})
			}
		}
	}
}

const (
	jobTableSample = `Job ID,User,Program,Submitted,Started,Finished,Cores,Time limit (min),Memory (MB),Status
17,ann,sim,2025-03-13 09:00:00,2025-03-13 09:00:30,2025-03-13 10:00:30,4,90.5,100,done
18,bo,sim,2025-03-13 09:10:00,2025-03-13 09:20:00,,2,60,,running
`
	jobTableWant = "17 0 30 3600 4 -1 25600 -1 5430 -1 1 1 -1 1 -1 -1 -1 -1\n18 600 600 -1 2 -1 -1 -1 3600 -1 -1 2 -1 1 -1 -1 -1 -1\n"
)

func TestAJobTableIsReadHoweverItWasSaved(t *testing.T) {
	rows := strings.SplitAfter(jobTableSample, "\n")
	for _, text := range []string{
		jobTableSample,
		"\ufeffJobs of March\r\n\r\n" + strings.ReplaceAll(jobTableSample, "\n", "\r\n,,,\r\n"),
		strings.NewReplacer(",", ";", "90.5", "90,5", "2025-03-13", "13.03.2025").Replace(jobTableSample),
		strings.ToUpper(strings.ReplaceAll(jobTableSample, ",", "\t")),
		rows[0] + rows[2] + rows[1],
		gzipText(jobTableSample),
	} {
		expectJobs(t, text, table.Options{Zone: time.UTC}, jobTableWant, "1 kept with unknown run time: jobs still running")
	}
}

func TestAWorkbooksDatesAndLengthsAreReadByValue(t *testing.T) {
	book := excelize.NewFile()
	defer book.Close()
	submitted := time.Date(2025, 3, 13, 9, 0, 7, 0, time.UTC)
	for i, row := range [][]any{
		{"JobID", "Submit", "Elapsed", "NCPUS", "User"},
		{7, submitted, 90*time.Minute + 5*time.Second, 4, "ann"},
		{7.0, submitted, time.Minute, 4},
	} {
		if err := book.SetSheetRow("Sheet1", fmt.Sprint("A", i+1), &row); err != nil {
			t.Fatal(err)
		}
	}
	saved, err := book.WriteToBuffer()
	if err != nil {
		t.Fatal(err)
	}
	expectJobs(t, saved.String(), table.Options{Zone: time.UTC}, "7 0 -1 5405 4 -1 -1 -1 -1 -1 -1 1 -1 -1 -1 -1 -1 -1\n", "1 skipped: job steps")
}

func TestAJobTableMayCountSecondsAndUseOtherNames(t *testing.T) {
	expectJobs(t, "submit,wait,runtime,procs,status\n40000,5,60,2,0\n10,0,1.5,1,1\n", table.Options{},
		"1 10 0 1.5 1 -1 -1 -1 -1 -1 1 -1 -1 -1 -1 -1 -1 -1\n2 40000 5 60 2 -1 -1 -1 -1 -1 0 -1 -1 -1 -1 -1 -1 -1\n",
		"seconds from the start", `"runtime" are read as seconds`)
	expectJobs(t, "Eingang;Dauer (h);id\n2025-03-13T09:00:00Z;1,5;12.server\n", table.Options{Columns: map[string]string{"submit": "Eingang", "run_h": "2"}},
		"1 0 -1 5400 -1 -1 -1 -1 -1 -1 -1 -1 -1 -1 -1 -1 -1 -1\n", "No column counts processors")
}

func TestOneDecimalCommaSettlesTheOtherNumbers(t *testing.T) {
	expectJobs(t, "job_id;submit;elapsed;ncpus;user\n7.0;0;5.400;1;ann\n8.0;0;12,5;1;ann\n", table.Options{},
		"7 0 -1 5400 1 -1 -1 -1 -1 -1 -1 1 -1 -1 -1 -1 -1 -1\n8 0 -1 12.5 1 -1 -1 -1 -1 -1 -1 1 -1 -1 -1 -1 -1 -1\n", `as "12,5" in line 3 shows`)
}

var badJobTables = map[string]string{
	"submit,run\n2025-03-13 09:00,5":                                     "jobs:2: submit \"2025-03-13 09:00\" has no UTC offset; name its zone with --tz",
	"submit,run\n03/04/2025 09:00Z,5":                                    "--date-order",
	"submit,run\n" + atNine + ",1:30":                                    "may be hours and minutes",
	"submit,run\n" + atNine + ",1:61:00":                                 "not a length of time",
	"submit,run\n" + atNine + ",-5":                                      "is negative",
	"submit,run\n" + atNine + ",\"1,234\"":                               "--decimal",
	"submit,run,cpus\n" + atNine + ",5,1.5":                              "not a whole number",
	"submit,run\n9999-01-01T00:00:00Z,5":                                 "outside the years",
	"submit,run\n" + atNine + ",5\n1975-01-01T00:00:00Z,5":               "jobs:2: this job is of 2025 and that in line 3 of 1975",
	"submit,start,end\n" + atNine + "," + atNine + ",2025-03-03Z":        "ends 9h0m0s before it starts",
	"submit,start,end\n" + atNine + "," + atNine + ",2199-03-03Z":        "the limit is 30",
	"submit,end\n" + atNine + "," + atNine:                               "--columns",
	"Eingang;Dauer\n" + atNine + ";5":                                    "--columns submit=",
	"submit,run\n":                                                       "holds no job",
	"arrival,image,duration_s\n" + atNine + ",a,5":                       "is a request log",
	"submit,run\n0,5\n" + strings.Repeat("9", table.MaxRowBytes+128<<10): "the limit",
}

func TestABadJobTableNamesThePlaceAndCause(t *testing.T) {
	expectRefusals(t, table.Options{}, badJobTables)
}

func FuzzJobTable(f *testing.F) {
	fuzzJobs(f, "jobs", jobTableSample, "submit,wait,runtime,procs,status\n10,0,1.5,1,1\n", strings.ReplaceAll(sacctSample, "|", ";"))
}

func TestSWFSurvivesASpreadsheet(t *testing.T) {
	want, _ := readSWFText(swfSample)
	const titles = "job number,submit time,wait,run time,processors,CPU time,memory,requested processors,requested time," +
		"requested memory,status,user,group,application,queue,partition,preceding job,think time"
	cells := strings.Fields(swfSampleJob)
	header := strings.TrimSuffix(swfSample, swfSampleJob)
	for _, text := range []string{
		"Jobs of March 2025\n" + swfSample,
		strings.ReplaceAll(swfSample, ".", ","),
		strings.ReplaceAll(header, "\n", ",,,\n") + ",,,,\n" + strings.Join(cells, ","),
		header + strings.ReplaceAll(titles, ",", "\t") + "\n" + strings.Join(cells, "\t"),
		`"` + strings.ReplaceAll(header, "\n", "\";;;\n\"") + strings.ReplaceAll(strings.Join(cells, `";"`), ".", ",") + `"`,
	} {
		if got, err := jobsIn(text, table.Options{}); err != nil || !reflect.DeepEqual(got.Log, want) {
			t.Errorf("%q: got %+v, %v", text, got.Log, err)
		}
	}
	expectRefusals(t, table.Options{}, map[string]string{
		"7 10 x 30 4 29 2048 8 60 -1 1 3 2 9 1 -1 -1 -1\n" + swfSampleJob: "jobs:1: the wait (field 3)",
		swfSampleJob + "Total\n": "jobs:2: the job number",
	})
}

func TestARequestLogMayGiveItsLengthsInOtherWays(t *testing.T) {
	for _, text := range []string{
		"Requested at;Image name;Duration (min)\n2025-03-03 09:00;cad;1,5",
		"image,start,end\ncad," + atNine + ",2025-03-03T09:01:30Z",
		"time\tapplication\tduration\n3 Mar 2025 9:00 AM\tcad\t0:01:30",
	} {
		in, err := Open(labSource(text), table.Options{Zone: time.UTC}, AnyKind)
		if err != nil || in.Kind() != RequestLog {
			t.Fatalf("%q is not taken for a request log: %v", text, err)
		}
		got, err := in.Requests()
		if err != nil || len(got) != 1 || got[0].Image != "cad" || got[0].Duration != 90*time.Second || got[0].Arrival.Format(time.RFC3339) != atNine {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
}

// TestThePublishedJobSamples compares with sums that were taken from the files
// by other means.
func TestThePublishedJobSamples(t *testing.T) {
	if *jobSamples == "" {
		t.Skip("name the samples' folder with -job-samples")
	}
	for name, want := range map[string]string{
		"sacct-P.txt":                "29 jobs, 25 ran for 1366775 s",
		"sacct-P-steps.txt":          "2 jobs, 2 ran for 12822 s",
		"sacct-21.08.json":           "1 jobs, 1 ran for 86301 s",
		"sacct-22.05.json":           "1 jobs, 1 ran for 124403 s",
		"sacct-23.02.json":           "1 jobs, 0 ran for 0 s",
		"sacct-23.11.json":           "1 jobs, 0 ran for 0 s",
		"condor_history-long.txt":    "29 jobs, 28 ran for 333 s",
		"condor_history.json":        "29 jobs, 28 ran for 333 s",
		"sacct-default.txt":          joblog.SacctCommand,
		"condor_history-default.txt": joblog.CondorCommand,
	} {
		text, err := os.ReadFile(filepath.Join(*jobSamples, name))
		if err != nil {
			t.Fatal(err)
		}
		log, err := jobsIn(string(text), table.Options{Zone: time.UTC})
		ran := slices.DeleteFunc(slices.Clone(log.Jobs), func(j workload.Job) bool { return j.Run < 0 })
		var total time.Duration
		for _, job := range ran {
			total += job.Run
		}
		if got := fmt.Sprintf("%d jobs, %d ran for %.0f s; %v", len(log.Jobs), len(ran), total.Seconds(), err); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}
