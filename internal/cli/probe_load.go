package cli

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/format/report"
	"sublet/internal/study/netprobe"
	"sublet/internal/study/probe"
)

func newProbeLoad() *cobra.Command {
	var (
		load         = probe.Load{Length: 10 * time.Second, Send: probe.Bursts{Pause: time.Second}}
		cpu, senders int
		to           string
		view         instrumentView
	)
	cmd := &cobra.Command{
		Use:   "load",
		Short: "Make CPU load and network traffic for a limited time",
		Long: `load starts processes that compute, and processes that send UDP datagrams, in bursts with
pauses between. Each stops by its own clock, and at once if this command dies. Traffic
stays on loopback, unless --to names a reflector that answers.`,
		Example: "  sublet probe load --cpu 4 --for 2m\n  sublet probe load --cpu 0 --senders 2 --to desk7:7477 --for 30s",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := checkLoad(load, cpu, senders, to); err != nil {
				return err
			}
			if to != "" {
				var err error
				if load.To, err = resolveReflector(to); err != nil {
					return err
				}
			}
			load.Compute.Sites, load.Send.Sites = make([]probe.Site, cpu), make([]probe.Site, senders)
			return generateLoad(cmd, load, &view)
		},
	}
	flags := cmd.Flags()
	durationFlag(cmd, &load.Length, "for", "how long to go on, up to a day")
	flags.IntVar(&cpu, "cpu", 1, "how many processes compute")
	flags.IntVar(&load.Compute.Size, "loops", 20_000, "the loops in a burst of computing, of 1 µs each at speed 1")
	durationFlag(cmd, &load.Compute.Pause, "cpu-pause", "the pause after a burst of computing")
	flags.IntVar(&senders, "senders", 0, "how many processes send")
	flags.IntVar(&load.Send.Size, "messages", 30, fmt.Sprintf("the datagrams of %d bytes in a burst", netprobe.TrafficBytes))
	durationFlag(cmd, &load.Send.Pause, "send-pause", "the pause after a burst of datagrams")
	flags.StringVar(&to, "to", "", "the `address` of the reflector that takes the traffic (default: one of its own, on loopback)")
	flags.Uint64Var(&load.Seed, "seed", 1, "the seed of the first pauses, which keep the processes out of step")
	return view.register(cmd)
}

func checkLoad(load probe.Load, cpu, senders int, to string) error {
	err := checkRanges(
		intRange{"cpu", cpu, 0, probe.MaxProcesses}, intRange{"senders", senders, 0, probe.MaxProcesses},
		intRange{"loops", load.Compute.Size, 1, 1_000_000_000}, intRange{"messages", load.Send.Size, 1, probe.MaxTraffic})
	switch {
	case err != nil:
		return err
	case load.Length == 0 || load.Length > probe.MaxLoadLength:
		return usagef("--for: the load always stops by itself, so give a time above zero and up to 24h")
	case cpu+senders == 0:
		return usagef("there is nothing to do; give --cpu or --senders")
	case to != "" && senders == 0:
		return usagef("--to needs --senders")
	case float64(senders*load.Send.Size) > probe.MaxTraffic*load.Send.Pause.Seconds():
		return usagef("that is more than %d datagrams a second, which is the limit; lengthen --send-pause", probe.MaxTraffic)
	}
	return nil
}

func generateLoad(cmd *cobra.Command, load probe.Load, view *instrumentView) error {
	ctx, stop := untilInterrupted(cmd)
	defer stop()
	generator, err := load.Start(ctx)
	if err != nil {
		return err
	}
	view.begin("time", "elapsed_s", "loops", "datagrams", "load")
	var done probe.Totals
	err = everySecond(generator.Wait, func() {
		done = generator.Totals()
		sample := probe.SampleCPU(ctx, false)
		view.row(sample.Time, figureCell(&done.Seconds, 1), done.Loops, done.Datagrams, figureCell(sample.Load, 2))
	})
	// Whatever an interruption did to the processes is no failure.
	if err != nil && ctx.Err() == nil {
		return err
	}
	return view.end(done)
}

type appCommand struct {
	layout            probe.Layout
	work              probe.Workload
	distribution, rsh string
	hosts             []string
	view              instrumentView
}

func newProbeApp() *cobra.Command {
	var a appCommand
	cmd := &cobra.Command{
		Use:   "app",
		Short: "Run a parallel test application, and time its computing and communicating",
		Long: `app starts processes that are joined by TCP. Each does --multiplier units of work, and a
unit is --computations computations followed by --communications messages. It reports the
run time, and each process's time communicating over its time computing.`,
		Example: `  sublet probe app --processes 4 --communications 3 --pattern pairwise
  sublet probe app --hosts desk1,desk2 --length 5ms --distribution lumped --json`,
		RunE: a.run,
	}
	flags := cmd.Flags()
	flags.IntVar(&a.layout.Processes, "processes", 2, "how many processes to start")
	flags.IntVar(&a.work.Computations, "computations", 10, "the computations in a unit")
	flags.IntVar(&a.work.Loops, "loops", 2000, "the length of a computation in loops, of 1 µs each at speed 1")
	durationFlag(cmd, &a.work.Length, "length", "the length of a computation by the wall clock, instead of --loops")
	flags.IntVar(&a.work.Communications, "communications", 1, "the communications in a unit")
	flags.IntVar(&a.work.Packets, "packets", 4, fmt.Sprintf("the blocks of %d bytes in a message", probe.PacketBytes))
	flags.IntVar(&a.work.Multiplier, "multiplier", 40, "the units of work that each process does")
	flags.StringVar((*string)(&a.layout.Pattern), "pattern", string(probe.Circular), "who sends to whom: circular, pairwise or random")
	flags.StringVar(&a.distribution, "distribution", "distributed", "distributed, or lumped for all the computing first")
	flags.StringSliceVar(&a.hosts, "hosts", nil, "start the processes on these `machines` in turn, which have sublet on their PATH (default: here, on loopback)")
	flags.StringVar(&a.rsh, "rsh", "ssh -o BatchMode=yes", "the `command` that runs a program on one of --hosts")
	flags.Uint64Var(&a.layout.Seed, "seed", 1, "the seed of the random pattern")
	cmd.MarkFlagsMutuallyExclusive("loops", "length")
	return a.view.register(cmd)
}

func (a *appCommand) run(cmd *cobra.Command, _ []string) error {
	if err := a.parse(); err != nil {
		return err
	}
	ctx, stop := untilInterrupted(cmd)
	defer stop()
	progress := report.NewProgress(cmd.ErrOrStderr(), "Running "+report.Count(a.layout.Processes, "process"))
	result, err := probe.RunApp(ctx, a.layout, a.work, progress.Set)
	progress.Clear()
	if err != nil && ctx.Err() != nil {
		return errors.New("interrupted before the run was over")
	}
	if err != nil {
		return err
	}
	a.view.begin("process", "host", "sends_to", "computation_s", "communication_s", "ratio", "loops", "messages_received", "run_s")
	for _, p := range result.Processes {
		a.view.row(p.Process, p.Host, p.SendsTo, figureCell(&p.Computation, 4), figureCell(&p.Communication, 4),
			figureCell(&p.Ratio, 4), p.Loops, p.Messages, figureCell(&result.Seconds, 4))
	}
	return a.view.end(result)
}

// plainHost keeps a host from being read as an option of the remote shell.
var plainHost = regexp.MustCompile(`^[A-Za-z0-9:][A-Za-z0-9:._-]*$`)

// parse checks the flags, and completes the layout and the workload from them.
func (a *appCommand) parse() error {
	const most = 1_000_000
	a.work.Lumped = a.distribution == "lumped"
	switch {
	case !slices.Contains([]probe.Pattern{probe.Circular, probe.Pairwise, probe.Random}, a.layout.Pattern):
		return usagef("--pattern %q: choose circular, pairwise or random", a.layout.Pattern)
	case !a.work.Lumped && a.distribution != "distributed":
		return usagef("--distribution %q: choose distributed or lumped", a.distribution)
	case strings.TrimSpace(a.rsh) == "":
		return usagef("--rsh: name a command, like ssh")
	}
	for _, host := range a.hosts {
		if !plainHost.MatchString(host) {
			return usagef("--hosts: %q is not a machine's name or address", host)
		}
		a.layout.Sites = append(a.layout.Sites, probe.Site{Host: host, Shell: strings.Fields(a.rsh)})
	}
	return checkRanges(
		intRange{"processes", a.layout.Processes, 1, probe.MaxProcesses}, intRange{"computations", a.work.Computations, 1, most},
		intRange{"loops", a.work.Loops, 1, 1000 * most}, intRange{"communications", a.work.Communications, 0, most},
		intRange{"packets", a.work.Packets, 1, most}, intRange{"multiplier", a.work.Multiplier, 1, most})
}
