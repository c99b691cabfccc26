package format

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"sublet/internal/format/fileio"
	"sublet/internal/format/presence"
	"sublet/internal/format/table"
	"sublet/internal/model/timeline"
	"sublet/test/testenv"
)

const (
	header = "machine,start,end\n"
	clean  = header + "a,2025-07-01T09:00:00+01:00,2025-07-01T10:30:00+01:00\nb,2025-07-02T09:00:00+01:00,2025-07-02T09:05:00+01:00\n"
)

func readText(text string, zone *time.Location) (presence.SpanFile, error) {
	return ReadSpans(fileio.Source{Name: "t.csv", Reader: strings.NewReader(text)}, zone)
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return packed.String()
}

func TestFilesAsPeopleSaveThemReadTheSame(t *testing.T) {
	zone := testenv.Zone(t, "Europe/Lisbon")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	rows := strings.SplitAfter(clean, "\n")
	for name, text := range map[string]string{
		"gzip": gzipped(clean), "byte-order mark": "\ufeff" + clean, "UTF-16": utf16,
		"CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "CR": strings.ReplaceAll(clean, "\n", "\r"),
		"semicolons": strings.ReplaceAll(clean, ",", ";"), "tabs": strings.ReplaceAll(clean, ",", "\t"),
		"spaces": strings.ReplaceAll(clean, ",", " , "), "title": "Lab use, July\n\n" + clean,
		"empty rows": strings.ReplaceAll(clean, "\n", "\n,,\n\n"), "unsorted and repeated": rows[0] + rows[2] + rows[1] + rows[2],
		"other names":   strings.Replace(clean, header, "Host,Start Time,END_TIME\n", 1),
		"extra column":  strings.ReplaceAll(clean, "\n", ",note\n"),
		"local times":   strings.NewReplacer("T", " ", ":00+01:00", "").Replace(clean),
		"short offsets": strings.NewReplacer("+01:00", " +0100", "-", "/").Replace(clean),
	} {
		file, err := readText(text, zone)
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		var got strings.Builder
		if err := presence.WriteSpans(&got, file.Spans, zone); err != nil || got.String() != clean {
			t.Errorf("%s: got %q, %v", name, got.String(), err)
		}
	}
}

func TestErrorsNameTheLineAndTheCause(t *testing.T) {
	lisbon := testenv.Zone(t, "Europe/Lisbon")
	const end = ",2025-12-01T10:00:00Z\n"
	for _, c := range []struct {
		text string
		zone *time.Location
		want string
	}{
		{"", nil, "t.csv:1: the file is empty"},
		{"a,2025-07-01T09:00:00Z" + end, nil, "t.csv:1: found no header"},
		{"machine,start,end,start\n", nil, `t.csv:1: two columns are named "start"`},
		{"title\n" + clean + "a,soon" + end, nil, `t.csv:5: start "soon" is not a time`},
		{header + "a,03/04/2025 09:00" + end, lisbon, "which is the day and which the month"},
		{header + "a,2025-02-30 09:00" + end, lisbon, "is not on the calendar"},
		{header + "a,2025-07-01 09:00" + end, nil, "name its zone with --tz"},
		{header + "a,2025-03-30 01:30" + end, lisbon, "was skipped"},
		{header + "a,2025-10-26 01:30" + end, lisbon, "came twice"},
		{header + "a,2026-01-01T00:00:00Z" + end, nil, "t.csv:2: end 2025-12-01T10:00:00Z is not after start"},
		{header + "a,2025-07-01T09:00:00Z,9999-01-01T00:00:00Z\n", nil, "outside the years"},
		{clean + "a,1980-01-01T00:00:00Z,1980-01-02T00:00:00Z\n", nil, "t.csv:4: with this row the file runs from 1980 to 2025"},
		{header + "a,,2025-07-01T09:00:00Z\n", nil, "t.csv:2: the row has no start"},
		{header + "a,b,2025-07-01T09:00:00Z" + end, nil, "t.csv:2: the row has 4 cells"},
		{header + "\x1b[2J,2025-07-01T09:00:00Z" + end, nil, "control character"},
		{clean + `"a,` + end, nil, "t.csv:4: "},
		{header + strings.Repeat("a", 2*table.MaxRowBytes), nil, "t.csv:2: the row is longer than 1 MiB"},
		{gzipped(clean)[:40], nil, "cut short"},
	} {
		if _, err := readText(c.text, c.zone); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.70q: got %v, want %q", c.text, err, c.want)
		}
	}
}

func TestGapsApplyToTheirMachineOrToAll(t *testing.T) {
	file, _ := readText(clean, nil)
	gaps, _ := readText(header+"*,2025-07-01T09:00:00Z,2025-07-01T12:00:00Z\nb,2025-07-05T00:00:00Z,2025-07-06T00:00:00Z\nc,2025-07-05T00:00:00Z,2025-07-06T00:00:00Z\n", nil)
	trace, err := file.Trace(gaps)
	if err != nil {
		t.Fatal(err)
	}
	// The first half hour of the common gap is a's presence.
	if a, b := trace[0].Gaps.Duration(), trace[1].Gaps.Duration(); a != 150*time.Minute || b != 27*time.Hour {
		t.Errorf("the gaps last %v and %v", a, b)
	}
	if got := gaps.UnknownMachines(file); !reflect.DeepEqual(got, []string{"c"}) {
		t.Errorf("unknown: %v", got)
	}
}

func TestATracesOwnOffsetsGiveItsLocalTime(t *testing.T) {
	zone := testenv.Zone(t, "America/New_York")
	machine := testenv.Daily(time.Date(2025, 1, 1, 9, 0, 0, 0, zone), 365, time.Hour)
	var text strings.Builder
	_ = presence.WriteSpans(&text, map[string]timeline.Spans{"a": machine.Presences}, zone)
	file, _ := readText(text.String(), nil)
	own, err := file.Zone()
	if err != nil {
		t.Fatal(err)
	}
	for _, presence := range machine.Presences {
		if got := presence.Start.In(own); got.Hour() != 9 {
			t.Fatalf("09:00 became %v", got)
		}
	}
	mixed, _ := readText(text.String()+strings.ReplaceAll(strings.TrimPrefix(text.String(), header), "-05:00", "+09:00"), nil)
	if _, err := mixed.Zone(); err == nil || !strings.Contains(err.Error(), "--tz") {
		t.Errorf("two zones gave %v", err)
	}
}

func TestANameStaysTextInASpreadsheetAndComesBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringMatching(`['=+@a,"-]{1,5}`).Draw(t, "name")
		if cell := table.AsText(name); strings.IndexAny(cell, "=+-@") == 0 || table.FromText(cell) != name {
			t.Fatalf("%q is written as %q", name, cell)
		}
	})
}

func TestAFailedWriteLeavesTheOldFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "out.csv")
	if err := os.WriteFile(path, []byte("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	err := fileio.Write(path, func(w io.Writer) error {
		_, _ = w.Write(make([]byte, 1<<20))
		return errors.New("no space")
	})
	kept, _ := os.ReadFile(path)
	if left, _ := os.ReadDir(dir); err == nil || string(kept) != "old" || len(left) != 1 {
		t.Errorf("got %v, with %q in the file and %d files", err, kept, len(left))
	}
}

func FuzzReadSpans(f *testing.F) {
	f.Add(clean)
	f.Add(gzipped(clean))
	f.Add("x\r\nHost;From;To\r\n'=a;2025/7/1 9:00;2025-07-01T10:30:00,5 +01\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		file, err := readText(text, time.UTC)
		if err != nil {
			return
		}
		_, _ = file.Zone()
		var written strings.Builder
		_ = presence.WriteSpans(&written, file.Spans, time.UTC)
		if again, err := readText(written.String(), nil); err != nil || !reflect.DeepEqual(again.Spans, file.Spans) {
			t.Errorf("%q does not read back: %v", written.String(), err)
		}
	})
}
