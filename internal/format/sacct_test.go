package format

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"sublet/internal/format/joblog"
	"sublet/internal/format/table"
)

// sacctSample is made up, in the forms that Slurm 22.05 prints.
const (
	sacctSample = `JobID|JobIDRaw|Submit|Start|End|Elapsed|Timelimit|State|NCPUS|NNodes|NTasks|ReqMem|MaxRSS|TotalCPU|User|Partition|JobName
1|1|2025-03-03T09:00:00|2025-03-03T09:00:10|2025-03-04T10:00:10|1-01:00:00|2-00:00:00|COMPLETED|4|2||1.50Gn||10:00.500|ann|main|sim
1.batch|1.batch|2025-03-03T09:00:10|2025-03-03T09:00:10|2025-03-04T10:00:10|1-01:00:00||COMPLETED|2|1|1||100K|00:00.500|||batch
1.0|1.0|2025-03-03T09:00:10|2025-03-03T09:00:10|2025-03-04T10:00:10|1-01:00:00||COMPLETED|4|2|2||2M|10:00.000|||a.out
2_1|3|2025-03-03T09:01:00|2025-03-03T09:01:00|2025-03-03T09:06:00|05:00|UNLIMITED|TIMEOUT|2|1||500Mc||00:00:00|bo|interactive|sim
2_2|2|2025-03-03T09:01:00|None|2025-03-03T09:03:00|00:00:00|Partition_Limit|CANCELLED by 7|2|1||0n||00:00:00|bo|interactive|sim
4+0|4|2025-03-03T09:02:00|2025-03-03T09:02:05|Unknown|00:20:00|30:00|RUNNING|2K|1||2G||00:00:00|ann|main|het
4+1|5|2025-03-03T09:02:00|Unknown|Unknown|00:00:00|30:00|PENDING|8|1||2147484648Mn||00:00:00|ann|main|het
`
	sacctWant = `1 0 10 90000 4 150.125 1024 -1 172800 786432 1 1 -1 1 1 1 -1 -1
2 60 120 -1 2 -1 -1 -1 -1 -1 5 2 -1 1 2 2 -1 -1
3 60 0 300 2 -1 -1 -1 -1 512000 0 2 -1 1 2 2 -1 -1
4 120 5 -1 2048 -1 -1 -1 1800 1024 -1 1 -1 2 1 1 -1 -1
5 120 -1 -1 8 -1 -1 -1 1800 1024000 -1 1 -1 2 1 1 -1 -1
`
	sacctShort = "JobID|Submit|Start|End|Elapsed|State|NCPUS\n"
	sacctFixed = `       JobID      User              Submit    Elapsed  Timelimit      State      NCPUS
------------ --------- ------------------- ---------- ---------- ---------- ----------
           7 a-long-n+ 2025-03-03T09:00:00 10-00:01:00 365-00:00+ CANCELLED+          2
12345678.ba+           2025-03-03T09:00:00   00:01:00             COMPLETED          2
12345678_10+           2025-03-03T09:00:00   00:01:00             COMPLETED          2
`
)

// withCells rewrites each row of sacctSample.
func withCells(rewrite func(cells []string) string) string {
	var text strings.Builder
	for line := range strings.Lines(sacctSample) {
		text.WriteString(rewrite(strings.Split(strings.TrimSpace(line), "|")) + "\n")
	}
	return text.String()
}

func TestSacctGivesTheSameJobsInEveryLayout(t *testing.T) {
	lines := slices.Collect(strings.Lines(sacctSample))
	slices.Reverse(lines[1:])
	texts := []string{
		sacctSample,
		strings.Join(lines, ""),
		"\ufeff$ sacct -P\r\n" + strings.ReplaceAll(sacctSample, "\n", "\r\n\r\n"),
		strings.ToLower(sacctSample[:100]) + sacctSample[100:],
		strings.ReplaceAll(sacctSample, "|sim", `|"a|b`),
		strings.NewReplacer("2025-03-03T", "03/03/2025 ", "2025-03-04T", "4 Mar 2025 ").Replace(sacctSample),
		strings.NewReplacer("|sim", "\ts\"im", "|", "\t").Replace(sacctSample),
		withCells(func(cells []string) string { return strings.Join(cells, "|") + "|" }),
		withCells(func(cells []string) string { slices.Reverse(cells); return strings.Join(cells, "|") }),
		withCells(func(cells []string) string { return `"` + strings.Join(cells, `","`) + `"` }),
		strings.NewReplacer("1.0|", "1;", "|", ";", "1.50", "1,50", ".500", ",500", "2025-03-03T", "3 Mar 2025 ").Replace(sacctSample),
	}
	for _, delimiter := range []string{",", "\t", "^|^", ";;", "@", " | "} {
		texts = append(texts, strings.ReplaceAll(sacctSample, "|", delimiter))
	}
	for _, text := range texts {
		expectJobs(t, text, table.Options{Zone: time.UTC}, sacctWant, "2 skipped: job steps", "1 kept with unknown run time: jobs that never started",
			"1 kept with unknown run time: jobs still running", "1 kept with unknown run time: jobs still waiting")
	}
	if got, _ := jobsIn(sacctSample, table.Options{Zone: time.UTC}); !slices.Equal(got.Interactive, []int{2}) || got.Start.Format(time.RFC3339) != atNine {
		t.Errorf("the log starts at %v, and its interactive queues are %v", got.Start, got.Interactive)
	}
}

func TestSacctWithFixedWidthsSaysWhatWasCut(t *testing.T) {
	expectJobs(t, sacctFixed, table.Options{Zone: time.UTC}, "7 0 -1 864060 2 -1 -1 -1 -1 -1 5 1 -1 -1 -1 -1 -1 -1\n",
		"2 skipped: job steps", "unknown Timelimit", "names that begin alike")
}

func TestARequeuedJobKeepsItsRunsAndARepeatedOneDoesNot(t *testing.T) {
	const first = "9|1741000000|1741000010|1741000020|00:10|REQUEUED|1\n"
	text := sacctShort + first + "9|1741000020|1741000050|Unknown|00:05|RUNNING|1\n" +
		sacctShort + first + "9|1741000020|1741000050|1741000110|01:00|COMPLETED|1\n"
	expectJobs(t, text, table.Options{}, "1 0 10 10 1 -1 -1 -1 -1 -1 0 -1 -1 -1 -1 -1 -1 -1\n2 20 30 60 1 -1 -1 -1 -1 -1 1 -1 -1 -1 -1 -1 -1 -1\n",
		"2 skipped: repeats of a job", "1 kept as separate jobs", "those of UTC")
}

func TestFreeTextMayHoldTheDelimiterInTwoColumns(t *testing.T) {
	expectJobs(t, "JobID|Constraints|Submit|ElapsedRaw|TimelimitRaw|SubmitLine|AllocTRES\n3|a|b|1741000000|7|2|sbatch -C a|b|cpu=6,mem=1G\n", table.Options{},
		"3 0 -1 7 6 -1 -1 -1 120 -1 -1 -1 -1 -1 -1 -1 -1 -1\n")
}

// Lisbon's clocks showed 01:00 to 02:00 twice on 26 October 2025.
func TestAJobsOtherTimesPlaceItInTheRepeatedHour(t *testing.T) {
	lisbon, err := time.LoadLocation("Europe/Lisbon")
	if err != nil {
		t.Fatal(err)
	}
	job := func(start, end, elapsed string) string {
		return fmt.Sprintf("%s1|2025-10-26T00:30:00|2025-10-26T%s:00|2025-10-26T%s:00|%s:00|COMPLETED|1\n", sacctShort, start, end, elapsed)
	}
	const rest = " 1 -1 -1 -1 -1 -1 1 -1 -1 -1 -1 -1 -1 -1\n"
	expectJobs(t, job("01:30", "02:30", "01:00"), table.Options{Zone: lisbon}, "1 0 7200 3600"+rest, "came twice")
	expectJobs(t, job("01:30", "02:30", "02:00"), table.Options{Zone: lisbon, Repeated: table.Later}, "1 0 3600 7200"+rest)
	expectJobs(t, job("01:10", "01:20", "00:10"), table.Options{Zone: lisbon, Repeated: table.Earlier}, "1 0 2400 600"+rest)
	expectJobs(t, job("01:10", "01:20", "00:10"), table.Options{Zone: lisbon, Repeated: table.Later}, "1 0 6000 600"+rest)
	expectRefusals(t, table.Options{Zone: lisbon}, map[string]string{job("01:10", "01:20", "00:10"): "--repeated-hour"})
}

func TestSacctThatLacksSomethingIsRefusedWithTheCommand(t *testing.T) {
	_, noHeader, _ := strings.Cut(sacctSample, "\n")
	expectRefusals(t, table.Options{}, map[string]string{
		"JobID   JobName  AllocCPUS\n------ -------- ----------\n1           sim          2\n": joblog.SacctCommand,
		"JobID|JobName|State\n1|sim|COMPLETED\n":                                               joblog.SacctCommand,
		"JobID,NCPUS,State\n1,2,COMPLETED\n":                                                   joblog.SacctCommand,
		"JobID|Submit|NCPUS\n1|1741000000|2\n":                                                 joblog.SacctCommand,
		"Submit|Elapsed|NCPUS\n1741000000|01:00|2\n":                                           joblog.SacctCommand,
		"JobID|Submit|Elapsed\n1|1741000000|0.0625\n":                                          "has no unit",
		"JobID|Submit|Timelimit|Elapsed\n1|1741000000|60|01:00\n":                              "has no unit",
		"JobID|Submit|JobName|User|Comment|Elapsed\n1|1741000000|a|b|c|d|01:00\n":              "it is not clear which",
		strings.Replace(sacctFixed, " 7 ", "7 ", 1):                                            "jobs:3: the row does not line up",
		noHeader:                              joblog.SacctCommand,
		sacctShort:                            joblog.SacctCommand,
		sacctSample:                           "jobs:2: submit \"2025-03-03T09:00:00\" has no UTC offset; name its zone with --tz",
		sacctShort + "1|1741000000\n":         "jobs:2: the row has 2 cells",
		`{"meta": {"Slurm": {}}, "jobs": []}`: joblog.SacctCommand,
		slurmJSON(slurm21)[:150]:              "cut short",
		slurmJSON(`{"time": {"submission": "soon"}}`):           "is not a number",
		slurmJSON(`{"time": {"submission": 9e11}}`):             "outside the years",
		slurmJSON(`{"user": 5}`):                                "cannot be a JSON number",
		slurmJSON(slurm21) + "\n\ngarbage":                      "jobs:4: the value that begins here is not JSON",
		slurmJSON(`{"script": "` + strings.Repeat("x", 32<<20)): "larger than 16 MiB",
	})
}

func TestTheManualGivesTheCommandsThatAreAdvised(t *testing.T) {
	page, err := os.ReadFile("../../docs/job-formats.md")
	if err != nil || !strings.Contains(string(page), joblog.SacctCommand) || !strings.Contains(string(page), joblog.CondorCommand) {
		t.Errorf("docs/job-formats.md lacks one of the commands: %v", err)
	}
}

// One made-up job, in the shapes that Slurm's releases give it.
const (
	slurm21 = `{"job_id": 8, "user": "ann", "account": "lab", "name": "sim", "partition": "main", "nodes": "n1", "group": null,
"time": {"submission": 1741000000, "start": 1741000005, "end": 1741000105, "elapsed": 90, "limit": 2, "total": {"seconds": 0}},
"state": {"current": "FAILED"}, "required": {"CPUs": 2},
"steps": [{"time": {"total": {"seconds": 3, "microseconds": 500000}}, "tasks": {"count": 2}, "tres": {"requested": {"max": [{"type": "mem", "count": 4096}]}}}],
"tres": {"allocated": [{"type": "cpu", "count": 4}], "requested": [{"type": "mem", "count": 10}]}}`
	slurmWant = "8 0 5 90 4 0.875 2 2 120 5120 0 1 1 1 1 1 -1 -1\n"
)

var (
	slurm23 = strings.Replace(slurm21, `"limit": 2`, `"limit": {"set": true, "infinite": false, "number": 2}`, 1)
	slurm24 = strings.NewReplacer(`"FAILED"`, `["FAILED", "LAUNCH_FAILED"]`, "1741000005", `{"set": true, "number": 1741000005}`).Replace(slurm23)
)

func slurmJSON(job string) string {
	return "{\"meta\": {\"Slurm\": {}}, \"errors\": [],\n\"jobs\": [" + strings.ReplaceAll(job, "\n", " ") + "]}"
}

func TestSacctJSONGivesTheSameJobInEveryRelease(t *testing.T) {
	for _, text := range []string{slurmJSON(slurm21), slurmJSON(slurm23), "[me@login ~]$ sacct --json\n" + slurmJSON(slurm24), slurmJSON(slurm21) + slurmJSON(slurm24)} {
		expectJobs(t, text, table.Options{}, slurmWant, "skipped: job steps")
	}
	running := strings.NewReplacer("FAILED", "RUNNING", "1741000105", "0", `"infinite": false`, `"infinite": true`).Replace(slurm23)
	expectJobs(t, strings.Replace(slurmJSON(running), "[],", `[{"description": "no such QOS"}],`, 1), table.Options{},
		"8 0 5 -1 4 -1 -1 2 -1 5120 -1 1 1 1 1 1 -1 -1\n", "still running at jobs:2", "no such QOS")
}

// heapWatcher notes the live heap each time that it is read. It holds nothing.
type heapWatcher struct{ live *[]uint64 }

func (w heapWatcher) Read([]byte) (int, error) {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	*w.live = append(*w.live, stats.HeapAlloc)
	return 0, io.EOF
}

func TestSacctJSONIsNotHeldInMemory(t *testing.T) {
	const size = 16 << 20
	var live []uint64
	job := `{"script": "` + strings.Repeat("x", size/256) + `", ` + slurm21[1:] + ","
	parts := []io.Reader{heapWatcher{&live}, strings.NewReader(`{"meta": {"Slurm": {}}, "jobs": [`)}
	for range 256 {
		parts = append(parts, strings.NewReader(job))
	}
	got, err := jobsFrom(io.MultiReader(append(parts, heapWatcher{&live}, strings.NewReader(slurm21+"]}"))...), table.Options{})
	if err != nil || got.lines != slurmWant || live[1] > live[0]+size/4 {
		t.Errorf("got %s, %v, with a heap that went %v", got.lines, err, live)
	}
}

func FuzzSacct(f *testing.F) {
	fuzzJobs(f, "sacct", sacctSample, sacctFixed, sacctShort+"1|2025-10-26T01:30:00|1741000010|None|00:10|F|1\n", "JobID|Comment|Submit|Elapsed|JobName\n1|a|b|1741000000|01:00|c|d\n")
}

func FuzzSacctJSON(f *testing.F) { fuzzJobs(f, "sacct-json", slurmJSON(slurm21), slurmJSON(slurm24)) }
