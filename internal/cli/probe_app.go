package cli

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/format/report"
	"sublet/internal/study/probe"
)

type appProcess struct {
	Process       int     `json:"process"`
	Host          string  `json:"host"`
	SendsTo       int     `json:"sends_to"`
	Computation   float64 `json:"computation_s"`
	Communication float64 `json:"communication_s"`
	Ratio         float64 `json:"ratio"`
	Loops         int64   `json:"loops"`
	Messages      int64   `json:"messages_received"`
	Bytes         int64   `json:"received_bytes"`
}

type appReport struct {
	Seconds float64 `json:"run_s"`
	Startup float64 `json:"startup_s"`
	// Ratio is the highest among the processes, and UnitRatio is of operations.
	Ratio     float64      `json:"ratio"`
	UnitRatio float64      `json:"unit_ratio"`
	Limiting  int          `json:"limiting_process"`
	Processes []appProcess `json:"processes"`
}

type appFlags struct {
	processes                  int
	work                       probe.Workload
	pattern, distribution, rsh string
	hosts                      []string
	seed                       uint64
}

func newProbeApp() *cobra.Command {
	var (
		f    appFlags
		view instrumentView
	)
	cmd := &cobra.Command{
		Use:   "app",
		Short: "Run a parallel test application, and time its computing and communicating",
		Long: `app starts processes that are joined by TCP. Each does --multiplier units of work, and a
unit is --computations computations followed by --communications messages. It reports the
run time, and each process's time communicating over its time computing.`,
		Example: `  sublet probe app --processes 4 --communications 3 --pattern pairwise
  sublet probe app --hosts desk1,desk2 --length 5ms --distribution lumped --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.check(); err != nil {
				return err
			}
			result, err := f.run(cmd)
			if err != nil {
				return err
			}
			result.show(cmd, &view)
			limiting := result.Processes[result.Limiting-1]
			return view.end(cmd, result, fmt.Sprintf(
				"\nThe run took %.3f s, after %.3f s to start. The highest ratio of communication to computation is %.3f.\nProcess %d on %s computed most slowly.\n",
				result.Seconds, result.Startup, result.Ratio, limiting.Process, limiting.Host))
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&f.processes, "processes", 2, "how many processes to start")
	flags.IntVar(&f.work.Computations, "computations", 10, "the computations in a unit")
	flags.IntVar(&f.work.Loops, "loops", 2000, "the length of a computation in loops, of 1 µs each at speed 1")
	durationFlag(cmd, &f.work.Length, "length", "the length of a computation by the wall clock, instead of --loops")
	flags.IntVar(&f.work.Communications, "communications", 1, "the communications in a unit")
	flags.IntVar(&f.work.Packets, "packets", 4, fmt.Sprintf("the blocks of %d bytes in a message", probe.PacketBytes))
	flags.IntVar(&f.work.Multiplier, "multiplier", 40, "the units of work that each process does")
	flags.StringVar(&f.pattern, "pattern", "circular", "who sends to whom: circular, pairwise or random")
	flags.StringVar(&f.distribution, "distribution", "distributed", "distributed, or lumped for all the computing first")
	flags.StringSliceVar(&f.hosts, "hosts", nil, "start the processes on these `machines` in turn, which have sublet on their PATH (default: here, on loopback)")
	flags.StringVar(&f.rsh, "rsh", "ssh -o BatchMode=yes", "the `command` that runs a program on one of --hosts")
	flags.Uint64Var(&f.seed, "seed", 1, "the seed of the random pattern")
	cmd.MarkFlagsMutuallyExclusive("loops", "length")
	view.register(cmd)
	return cmd
}

// plainHost keeps a host from being read as an option of the remote shell.
var plainHost = regexp.MustCompile(`^[A-Za-z0-9:][A-Za-z0-9:._-]*$`)

func (f *appFlags) check() error {
	const most = 1_000_000
	f.work.Lumped = f.distribution == "lumped"
	switch {
	case !slices.Contains([]probe.Pattern{probe.Circular, probe.Pairwise, probe.Random}, probe.Pattern(f.pattern)):
		return usagef("--pattern %q: choose circular, pairwise or random", f.pattern)
	case !f.work.Lumped && f.distribution != "distributed":
		return usagef("--distribution %q: choose distributed or lumped", f.distribution)
	case strings.TrimSpace(f.rsh) == "":
		return usagef("--rsh: name a command, like ssh")
	}
	for _, host := range f.hosts {
		if !plainHost.MatchString(host) {
			return usagef("--hosts: %q is not a machine's name or address", host)
		}
	}
	return checkRanges(
		intRange{"processes", f.processes, 1, probe.MaxProcesses}, intRange{"computations", f.work.Computations, 1, most},
		intRange{"loops", f.work.Loops, 1, 1000 * most}, intRange{"communications", f.work.Communications, 0, most},
		intRange{"packets", f.work.Packets, 1, most}, intRange{"multiplier", f.work.Multiplier, 1, most})
}

func (f *appFlags) sites() ([]probe.Site, error) {
	if len(f.hosts) == 0 {
		worker, err := localWorker()
		return []probe.Site{{Command: worker}}, err
	}
	var sites []probe.Site
	for _, host := range f.hosts {
		sites = append(sites, probe.Site{Command: append(strings.Fields(f.rsh), host, "sublet", "probe", "worker"), Host: host})
	}
	return sites, nil
}

func (f *appFlags) run(cmd *cobra.Command) (result appReport, err error) {
	sites, err := f.sites()
	if err != nil {
		return result, err
	}
	ctx, stop := untilInterrupted(cmd, 0)
	defer stop()
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = errors.New("interrupted before the run was over")
		}
	}()
	start := time.Now()
	app, err := probe.StartApp(ctx, sites, f.processes, probe.Pattern(f.pattern), f.seed)
	if err != nil {
		return result, err
	}
	defer app.Close()
	result.Startup = time.Since(start).Seconds()
	progress := report.NewProgress(cmd.ErrOrStderr(), "Running "+report.Count(f.processes, "process"))
	defer progress.Clear()
	run, err := app.Run(f.work, progress.Set)
	if err != nil {
		return result, err
	}
	result.Seconds, result.Ratio, result.Limiting = run.Elapsed.Seconds(), run.Processes[run.HighestRatio()].Ratio(), run.Limiting()+1
	result.UnitRatio = float64(f.work.Communications) / float64(f.work.Computations)
	for i, p := range run.Processes {
		result.Processes = append(result.Processes, appProcess{
			i + 1, cmp.Or(sites[i%len(sites)].Host, "localhost"), p.SendsTo + 1,
			p.Computation.Seconds(), p.Communication.Seconds(), p.Ratio(), p.Loops, p.Messages, p.Bytes,
		})
	}
	return result, nil
}

func (r appReport) show(cmd *cobra.Command, view *instrumentView) {
	view.begin(cmd, "process", "host", "sends_to", "computation_s", "communication_s", "ratio", "loops", "messages_received", "run_s")
	for _, p := range r.Processes {
		view.row(strconv.Itoa(p.Process), p.Host, strconv.Itoa(p.SendsTo), probeFigure(&p.Computation, 4), probeFigure(&p.Communication, 4),
			probeFigure(&p.Ratio, 4), fmt.Sprint(p.Loops), fmt.Sprint(p.Messages), probeFigure(&r.Seconds, 4))
	}
}
