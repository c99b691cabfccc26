package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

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
