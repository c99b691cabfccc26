package loadlog

import (
	"bytes"
	"compress/gzip"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"sublet/internal/format/fileio"
	"sublet/internal/model/cpuload"
	"sublet/internal/study/loadline"
)

func TestRunsAreReadWithOrWithoutTheirOptionalColumns(t *testing.T) {
	for text, want := range map[string]cpuload.Run{
		"load,seconds\n1.5,60\n":                                   {Load: 1.5, Seconds: 60},
		"Runs\r\n\r\nSeconds;note;Load\r\n60,25;x;0,125\r\n":       {Load: 0.125, Seconds: 60.25},
		"processes,ratio,load,seconds\n4,0.25,1.5,60\n":            {Load: 1.5, Seconds: 60, Ratio: 0.25, Processes: 4},
		"load\tseconds\tprocesses\tpilot_ratio\n1.5\t60\t2.0\t9\n": {Load: 1.5, Seconds: 60, Processes: 2},
	} {
		file, err := ReadRuns(fileio.Source{Name: "runs.csv", Reader: strings.NewReader(text)})
		if err != nil || !slices.Equal(file.Runs, []cpuload.Run{want}) || file.HasRatio != (want.Ratio > 0) {
			t.Errorf("%q: got %+v, %v", text, file, err)
		}
	}
}

func TestLookingForOptionalColumnsLosesNoRows(t *testing.T) {
	const rows = 40_000
	text := "load,seconds,ratio\n" + strings.Repeat("1,2,3\n", rows)
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = packer.Write([]byte(text))
	_ = packer.Close()
	for _, content := range []string{text, packed.String()} {
		if file, err := ReadRuns(fileio.Source{Name: "runs.csv", Reader: strings.NewReader(content)}); err != nil || len(file.Runs) != rows || !file.HasRatio {
			t.Errorf("got %d runs, %v", len(file.Runs), err)
		}
	}
}

func TestABadRunIsNamedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"load,seconds\n":                    "runs.csv: there are no rows",
		"load,minutes\n1,2\n":               "runs.csv:1: found no header with the columns load,seconds",
		"load,seconds\n1,2\nNaN,3\n":        `runs.csv:3: load "NaN" is not a number`,
		"load,seconds\n-1,3\n":              `runs.csv:2: load "-1" is not a number from 0`,
		"load,seconds\n1,0\n":               "runs.csv:2: seconds is 0",
		"load;seconds\n1;1,234\n":           `runs.csv:2: seconds "1,234" could have thousands or decimals`,
		"load,seconds,processes\n1,2,1.5\n": `runs.csv:2: processes "1.5" is not a whole number`,
	} {
		if _, err := ReadRuns(fileio.Source{Name: "runs.csv", Reader: strings.NewReader(text)}); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestLoadSamplesMayComeInAnyOrder(t *testing.T) {
	const text = "machine,time,cpu_percent\na,2025-01-06 10:00,7%\n'=b,2025-01-06 09:00,1\na,2025-01-06T09:00:00Z,3\na,2025-01-06T11:00:00+01:00,9\n"
	series, err := ReadLoads(fileio.Source{Name: "cpu.csv", Reader: strings.NewReader(text)}, time.UTC)
	last, _ := series["a"].Last()
	if _, unquoted := series["=b"]; err != nil || len(series) != 2 || !unquoted || last.Load != 7 || last.Time.Hour() != 10 {
		t.Errorf("got %v, %v", series, err)
	}
}

func FuzzReadRuns(f *testing.F) {
	f.Add("load,seconds,ratio,processes\n0,1,0.5,2\n1e3,\"2,5\",0,1\n")
	f.Fuzz(func(t *testing.T, text string) {
		file, err := ReadRuns(fileio.Source{Name: "fuzz", Reader: strings.NewReader(text)})
		if err != nil {
			return
		}
		line := loadline.LineOrMean(loadline.Points(file.Runs, loadline.ByLoad))
		if sum := line.Slope + line.Intercept + loadline.Unseen(file.Runs, loadline.ByRatio).MeanError; math.IsNaN(sum) || math.IsInf(sum, 0) {
			t.Errorf("%q gave %v", text, line)
		}
	})
}

func FuzzReadLoads(f *testing.F) {
	f.Add("machine,time,load\na,2025-01-06T09:00:00Z,1\na,2025-01-07T09:00:00Z,2.5\n")
	f.Fuzz(func(t *testing.T, text string) {
		machines, _ := ReadLoads(fileio.Source{Name: "fuzz", Reader: strings.NewReader(text)}, time.UTC)
		for _, series := range machines {
			last, _ := series.Last()
			forecast, known := cpuload.Forecaster{Length: time.Hour, Zone: time.UTC}.At(series, last.Time)
			if sound := forecast.Load[cpuload.Blend] >= 0; !known || !sound {
				t.Errorf("%q gave %+v", text, forecast)
			}
		}
	})
}
