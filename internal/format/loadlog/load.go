// Package loadlog reads tables of machines' loads and speeds, and of run times under load.
package loadlog

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"sublet/internal/format/fileio"
	"sublet/internal/format/table"
	"sublet/internal/model/cpuload"
)

const (
	maxRuns        = 1_000_000
	maxLoadSamples = 10_000_000
	maxNumber      = 1e9
	// shortestRun keeps relative errors finite.
	shortestRun = 1e-6
)

// RunFile is the content of a CSV file with the columns load and seconds, and
// perhaps ratio and processes.
type RunFile struct {
	Name     string
	Runs     []cpuload.Run
	HasRatio bool
}

// ReadRuns reads a file of runs, in the order of its rows.
func ReadRuns(source fileio.Source) (RunFile, error) {
	file := RunFile{Name: source.Name}
	rows, err := table.OpenTable(source, []table.Column{{"load", "load average", "worst load"}, {"seconds", "run time", "run time s", "run s"}},
		table.Column{"ratio"}, table.Column{"processes"})
	if err != nil {
		return file, err
	}
	file.HasRatio = rows.Has(ratioAt)
	rows.Filled = len(rows.Columns)
	err = rows.EachOfSome(func(number int, cells []string) error {
		if number > maxRuns {
			return fmt.Errorf("more than %d runs, which is the limit", maxRuns)
		}
		run, err := parseRun(cells)
		file.Runs = append(file.Runs, run)
		return err
	})
	return file, err
}

// The indexes of a run's optional cells.
const ratioAt, processesAt = 2, 3

func parseRun(cells []string) (run cpuload.Run, err error) {
	if run.Load, err = parseNumber("load", cells[0]); err != nil {
		return run, err
	}
	if run.Seconds, err = parseNumber("seconds", cells[1]); err != nil {
		return run, err
	}
	if run.Seconds < shortestRun {
		return run, fmt.Errorf("seconds is %.40s, and a run takes at least a microsecond", cells[1])
	}
	if cells[ratioAt] != "" {
		if run.Ratio, err = parseNumber("ratio", cells[ratioAt]); err != nil {
			return run, err
		}
	}
	if cells[processesAt] != "" {
		count, err := parseNumber("processes", cells[processesAt])
		if run.Processes = int(count); err != nil || count < 1 || count != float64(run.Processes) {
			return run, fmt.Errorf("processes %.40q is not a whole number from 1 up", cells[processesAt])
		}
	}
	return run, nil
}

// ReadLoads reads CSV with the columns machine, time, and load or cpu_percent.
// Times with no offset are in zone, which may be nil if none was named.
func ReadLoads(source fileio.Source, zone *time.Location) (map[string]cpuload.Series, error) {
	rows, err := table.OpenTable(source, []table.Column{
		{"machine", "machine name", "host", "hostname"}, {"time", "timestamp"}, {"load", "cpu percent", "load average", "cpu"},
	})
	if err != nil {
		return nil, err
	}
	samples := map[string][]cpuload.Sample{}
	err = rows.EachOfSome(func(number int, cells []string) error {
		if number > maxLoadSamples {
			return fmt.Errorf("more than %d samples, which is the limit; split the file", maxLoadSamples)
		}
		name := table.FromText(cells[0])
		if err := table.CheckName(name); err != nil {
			return err
		}
		at, err := table.ParseTime(cells[1], zone)
		if err != nil {
			return fmt.Errorf("time %w", err)
		}
		load, err := parseNumber("load", strings.TrimSpace(strings.TrimSuffix(cells[2], "%")))
		samples[name] = append(samples[name], cpuload.Sample{Time: at.UTC(), Load: load})
		return err
	})
	if err != nil {
		return nil, err
	}
	series := make(map[string]cpuload.Series, len(samples))
	for name, own := range samples {
		series[name] = cpuload.NewSeries(own)
	}
	return series, nil
}

var thousandsOrDecimals = regexp.MustCompile(`^[1-9]\d{0,2},\d{3}$`)

// parseNumber reads a number that is not negative. A comma may be its
// decimal mark, unless it could as well mark thousands.
func parseNumber(name, text string) (float64, error) {
	if strings.Contains(text, ",") && thousandsOrDecimals.MatchString(text) {
		return 0, fmt.Errorf("%s %q could have thousands or decimals after its comma; write decimals with a point, and no mark for thousands", name, text)
	}
	figure, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	if inRange := figure >= 0 && figure <= maxNumber; err != nil || !inRange {
		return 0, fmt.Errorf("%s %.40q is not a number from 0 to %.0f; write it like 1234.5", name, text, maxNumber)
	}
	return figure, nil
}

// Spec is what a machine can do. A 0 means unknown.
type Spec struct {
	Speed, Load float64
	Cores       int
}

// ReadSpecs reads CSV with the columns machine, speed, cores and load.
func ReadSpecs(source fileio.Source) (map[string]Spec, error) {
	rows, err := table.OpenTable(source, []table.Column{{"machine", "name", "host"}, {"speed"}, {"cores", "cpus"}, {"load"}})
	if err != nil {
		return nil, err
	}
	specs := map[string]Spec{}
	err = rows.Each(func(cells []string) error {
		name := table.FromText(cells[0])
		if _, twice := specs[name]; twice {
			return fmt.Errorf("the machine %q is listed twice", name)
		}
		spec, err := parseSpec(cells)
		specs[name] = spec
		return cmp.Or(table.CheckName(name), err)
	})
	return specs, err
}

func parseSpec(cells []string) (spec Spec, err error) {
	if spec.Speed, err = parseNumber("speed", cells[1]); err != nil {
		return spec, err
	}
	if spec.Cores, err = strconv.Atoi(cells[2]); err != nil || spec.Cores < 0 {
		return spec, fmt.Errorf("cores %.20q is not a whole number; write 0 if it is unknown", cells[2])
	}
	spec.Load, err = parseNumber("load", cells[3])
	return spec, err
}
