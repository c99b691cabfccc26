package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"sublet/internal/format/report"
	"sublet/internal/model/preload"
	"sublet/internal/study/drawing"
	"sublet/internal/study/preloadsim"
)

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

	axis   preloadsim.Axis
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
	if s.axis, s.values, err = preloadsim.ParseSweep(s.spec); err != nil {
		return usageError{err}
	}
	return checkPlot(s.plot)
}

func (s *preloadSweep) run(cmd *cobra.Command, scenario preloadsim.Scenario, policies []preload.Settings) error {
	progress := report.NewProgress(cmd.ErrOrStderr(), "Sweeping")
	result, err := preloadsim.RunSweep(scenario, policies, s.axis, s.values, progress.Set)
	progress.Clear()
	if err != nil {
		return usageError{err}
	}
	picture := drawing.SweepPlot{Title: "Waiting for an image: lower is better", Across: s.axis.Heading(), Points: result.Points}
	if scenario.Log == nil {
		picture.Title += " (generated requests)"
	}
	if s.byUtilisation {
		picture.ByUtilisation, picture.Across = true, "Utilisation (varied through "+strings.ToLower(picture.Across)+")"
	}
	if err := writePlot(s.plot, picture.Write); err != nil {
		return err
	}
	return show(cmd, result, result.Describe)
}
