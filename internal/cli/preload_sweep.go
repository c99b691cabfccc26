package cli

import (
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"sublet/internal/format/report"
	"sublet/internal/model/preload"
	"sublet/internal/study/drawing"
)

const mostSweepValues = 100

// sweepAxes gives each axis its heading, and the values that it takes by default.
var sweepAxes = map[preload.Axis]struct{ heading, values string }{
	preload.MachinesAxis:  {"Machines", "20,30,40,50,75,100,150"},
	preload.RateAxis:      {"Requests a minute", "0.1:1.1:0.2"},
	preload.ImagesAxis:    {"Images", "1,5,10,20,30,40,50"},
	preload.ThresholdAxis: {"K", "1:6:1"},
}

// paperFigures gives the flags that draw each of the paper's figures. In figure 5
// a load grows from 12 minutes with one image to 45 with fifty.
var paperFigures = map[int][][2]string{
	3: {{"sweep", "machines"}, {"by-utilisation", "true"}},
	4: {{"sweep", "rate"}, {"by-utilisation", "true"}},
	5: {{"sweep", "images"}, {"load-growth", "40.408163s"}},
	6: {{"sweep", "k"}, {"load-time", "45m"}},
}

// preloadSweep is the part of simulate that varies one quantity.
type preloadSweep struct {
	spec, plot    string
	figure        int
	byUtilisation bool

	axis   preload.Axis
	values []float64
}

func (s *preloadSweep) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&s.spec, "sweep", "", "vary this `quantity`: machines, images, k or rate, with values if you like, as in k=1,2,4 or machines=20:100:10")
	flags.IntVar(&s.figure, "figure", 0, "sweep as in the figure with this `number`, 3 to 6, of Boloor et al. (2008)")
	flags.StringVar(&s.plot, "plot", "", "draw the sweep to this .png or .svg `file`")
	flags.BoolVar(&s.byUtilisation, "by-utilisation", false, "draw the sweep against utilisation")
}

// prepare reads the sweep's flags. A figure sets those that were not given.
func (s *preloadSweep) prepare(cmd *cobra.Command) (err error) {
	flags := cmd.Flags()
	if flags.Changed("figure") && paperFigures[s.figure] == nil {
		return usagef("--figure is 3, 4, 5 or 6")
	}
	for _, flag := range paperFigures[s.figure] {
		if !flags.Changed(flag[0]) {
			if err := flags.Set(flag[0], flag[1]); err != nil {
				return err
			}
		}
	}
	if !flags.Changed("sweep") {
		if s.plot != "" || s.byUtilisation {
			return usagef("--plot and --by-utilisation go with --sweep or --figure")
		}
		return nil
	}
	if s.axis, s.values, err = parseSweep(s.spec); err != nil {
		return usageError{err}
	}
	return checkPlot(s.plot)
}

// parseSweep reads AXIS, AXIS=A,B,C or AXIS=FROM:TO:STEP.
func parseSweep(spec string) (axis preload.Axis, values []float64, err error) {
	name, list, listed := strings.Cut(spec, "=")
	axis = preload.Axis(strings.ToLower(name))
	if err := axis.Check(1); err != nil {
		return "", nil, err
	}
	if !listed {
		list = sweepAxes[axis].values
	}
	errSpelling := fmt.Errorf("--sweep %.60q: give up to %d values, as in %s=1,2,4 or %[3]s=FROM:TO:STEP", spec, mostSweepValues, axis)
	ranged := strings.Contains(list, ":")
	for text := range strings.SplitSeq(strings.ReplaceAll(list, ":", ","), ",") {
		value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		if err != nil || len(values) == mostSweepValues {
			return "", nil, errSpelling
		}
		if err := axis.Check(value); err != nil {
			return "", nil, fmt.Errorf("--sweep %.60q: %w", spec, err)
		}
		values = append(values, value)
	}
	if !ranged {
		return axis, values, nil
	}
	if len(values) != 3 || strings.Contains(list, ",") || values[1] < values[0] || (values[1]-values[0])/values[2] > mostSweepValues-1 {
		return "", nil, errSpelling
	}
	from, to, step := values[0], values[1], values[2]
	values = nil
	// Rounding keeps 0.1 + 0.2 from showing as 0.30000000000000004, or missing the end.
	for i := range int(math.Floor((to-from)/step+1e-9)) + 1 {
		value, _ := strconv.ParseFloat(fmt.Sprintf("%.12g", from+float64(i)*step), 64)
		values = append(values, value)
	}
	return axis, values, nil
}

// sweepResult is what a sweep reports.
type sweepResult struct {
	Axis   preload.Axis    `json:"sweep"`
	Points []preload.Point `json:"points"`
}

func (s *preloadSweep) run(cmd *cobra.Command, out output, scenario preload.Scenario, policies []preload.Settings) error {
	progress := report.NewProgress(cmd.ErrOrStderr(), "Sweeping")
	defer progress.Clear()
	result := sweepResult{Axis: s.axis}
	for i, value := range s.values {
		point, err := preload.Vary(scenario, policies, s.axis, value)
		if err != nil {
			return usageError{err}
		}
		result.Points = append(result.Points, point)
		progress.Set(int64(i+1), int64(len(s.values)))
	}
	progress.Clear()
	picture := drawing.SweepPlot{Title: "Waiting for an image: lower is better", Across: sweepAxes[s.axis].heading, Points: result.Points}
	if scenario.Log == nil {
		picture.Title += " (generated requests)"
	}
	if s.byUtilisation {
		picture.ByUtilisation, picture.Across = true, "Utilisation (varied through "+strings.ToLower(picture.Across)+")"
	}
	if err := writePlot(s.plot, picture.Write); err != nil {
		return err
	}
	return out.print(cmd, result, result.describe)
}

func (r sweepResult) describe(w io.Writer) error {
	header := []string{sweepAxes[r.Axis].heading, "Utilisation", "Blocked"}
	for _, result := range r.Points[0].Results {
		header = append(header, result.Policy)
	}
	table := report.Table{header}
	for _, point := range r.Points {
		first := point.Results[0]
		row := []string{strconv.FormatFloat(point.Value, 'f', -1, 64), report.Percent(first.Utilisation), report.Percent(first.Blocking)}
		for _, result := range point.Results {
			row = append(row, fmt.Sprintf("%.1f", result.MeanWait))
		}
		table.Add(row...)
	}
	fmt.Fprintf(w, "Mean wait in seconds under each policy. Utilisation and blocking are those of %s.\n\n", header[3])
	return table.Write(w)
}
