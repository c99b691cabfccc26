package format

import (
	"bytes"
	"compress/gzip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"sublet/internal/format/fileio"
	"sublet/internal/format/joblog"
	"sublet/internal/model/workload"
)

const (
	swfSampleJob = "7 10 -1 30.5 4 29.25 2048 8 60 -1 1 3 2 9 1 -1 -1 -1\n"
	swfSample    = "; Computer: a made-up one\n; UnixStartTime: 1700000000\n; TimeZone: 3600\n; MaxProcs: 16\n" +
		"; Queue: 1 interactive\n; Queue: 2 non-interactive\n" + swfSampleJob
)

func readSWFText(text string) (workload.Log, error) {
	return joblog.ReadSWF(fileio.Source{Name: "jobs.swf", Reader: strings.NewReader(text)})
}

func gzipText(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return packed.String()
}

func TestAJobLogIsReadHoweverItWasSaved(t *testing.T) {
	want := workload.Job{
		Number: 7, Submit: 10 * time.Second, Wait: -1, Run: 30500 * time.Millisecond, Procs: 4, CPU: 29250 * time.Millisecond,
		MemoryKB: 2048, RequestedProcs: 8, RequestedTime: time.Minute, RequestedMemoryKB: -1, Status: 1, User: 3, Group: 2,
		Application: 9, Queue: 1, Partition: -1, After: -1, Think: -1,
	}
	for name, text := range map[string]string{
		"plain":           swfSample,
		"gzipped":         gzipText(swfSample),
		"Windows":         "\ufeff" + strings.ReplaceAll(swfSample, "\n", "\r\n"),
		"old Mac":         strings.ReplaceAll(swfSample, "\n", "\r"),
		"tabs":            strings.ReplaceAll(swfSample, " ", " \t"),
		"no last newline": strings.TrimSpace(swfSample),
		"comment":         "\n\n" + strings.TrimSpace(swfSample) + " ; rerun\n\n",
		"other numbers":   strings.NewReplacer(" 60 ", " 6e1 ", " 4 ", " 4.0 ", " -1 ", " -99.5 ").Replace(swfSample),
	} {
		log, err := readSWFText(text)
		if err != nil || !slices.Equal(log.Jobs, []workload.Job{want}) {
			t.Errorf("%s: %+v, %v", name, log.Jobs, err)
		}
		if log.Start.Format(time.RFC3339) != "2023-11-14T23:13:20+01:00" || log.Procs != 16 || !slices.Equal(log.Interactive, []int{1}) {
			t.Errorf("%s: %+v", name, log)
		}
	}
}

func TestAnEndlessRequestIsNoRequest(t *testing.T) {
	log, err := readSWFText(strings.Replace(swfSampleJob, " 60 ", " 4294967295 ", 1))
	if err != nil || log.Jobs[0].RequestedTime != workload.Unknown {
		t.Errorf("%+v, %v", log.Jobs, err)
	}
}

func TestAFaultInAJobLogIsPlacedAndExplained(t *testing.T) {
	second := func(from, to string) string { return swfSampleJob + strings.Replace(swfSampleJob, from, to, 1) }
	packed := gzipText(swfSample)
	for text, want := range map[string]string{
		"":                             "jobs.swf:1: the file holds no job",
		"; Note: only this\n":          "jobs.swf:1: the file holds no job",
		second(" -1\n", "\n"):          "jobs.swf:2: the line has 17 fields",
		second("\n", " 5\n"):           "jobs.swf:2: the line has 19 fields",
		second("30.5", "30m"):          `jobs.swf:2: the run time (field 4) is "30m", not a number`,
		second("30.5", "NaN"):          "not a number",
		second("30.5", "1e999"):        "not a number",
		second("30.5", "-"):            "not a number",
		second("30.5", "1e12"):         "check its unit",
		second(" 3 ", " 3.5 "):         "the user (field 12) is 3.5, and must be a whole number",
		"; UnixStartTime: noon\n":      `jobs.swf:1: UnixStartTime is "noon"`,
		swfSample + ";UnixStartTime:5": "jobs.swf:8: a second UnixStartTime",
		strings.Repeat("1", 2<<20):     "longer than 1 MiB",
		packed[:len(packed)-12]:        "cut short",
	} {
		if _, err := readSWFText(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %q", text, err, want)
		}
	}
}

func TestANoteCannotAddAJobOrAHeader(t *testing.T) {
	log, _ := readSWFText(swfSample)
	log.Notes = []string{"Note: a\n" + swfSampleJob, "MaxProcs: 1", "Note: b\r; MaxProcs: 2"}
	var text strings.Builder
	if err := joblog.WriteSWF(&text, log); err != nil {
		t.Fatal(err)
	}
	if again, err := readSWFText(text.String()); err != nil || len(again.Jobs) != 1 || again.Procs != 16 {
		t.Errorf("%v from\n%s", err, &text)
	}
}

// FuzzReadSWF checks that whatever is read can be written and read back.
func FuzzReadSWF(f *testing.F) {
	f.Add(swfSample)
	f.Add("; MaxNodes:\x0f4\n;\x01Queue:\x020 interactive\n1 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0")
	f.Add("; TimeZoneString: Europe/Lisbon\n; UnixStartTime: 0\n; MaxNodes: 4\n1 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 1e-7")
	f.Fuzz(func(t *testing.T, text string) {
		log, err := readSWFText(text)
		if err != nil {
			return
		}
		var written strings.Builder
		if err := joblog.WriteSWF(&written, log); err != nil {
			t.Fatal(err)
		}
		again, err := readSWFText(written.String())
		if err != nil || !slices.Equal(again.Jobs, log.Jobs) || !again.Start.Equal(log.Start) || again.Procs != log.Procs ||
			!reflect.DeepEqual(again.Interactive, log.Interactive) {
			t.Errorf("read %+v, wrote\n%s\nand read %+v, %v", log, &written, again, err)
		}
	})
}
