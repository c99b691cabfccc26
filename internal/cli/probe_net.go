package cli

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/format/report"
	"sublet/internal/study/netprobe"
)

func newProbeNet() *cobra.Command {
	return pathCommand(&cobra.Command{
		Use:   "net HOST:PORT",
		Short: "Profile the path to a reflector: its usual delay, spikes and loss",
		Long: `net sends numbered UDP probes to "sublet probe reflect". A spike is a reply that took over
ten times the most common delay. A probe with no reply within the timeout is lost, and also
late if its reply comes afterwards. Ctrl-C ends early, with the profile so far.`,
		Example: "  sublet probe net 127.0.0.1:7477 --count 100\n  sublet probe net desk7:7477 --count 600 --every 1s --json",
		Args:    cobra.ExactArgs(1),
	})
}

func newProbeRing() *cobra.Command {
	return pathCommand(&cobra.Command{
		Use:   "ring HOST:PORT HOST:PORT...",
		Short: "Profile the round trip through several reflectors",
		Long: `ring sends each probe through the reflectors in order, and the last returns it here. Each
must have its two neighbours in --peers. The report is that of "probe net".`,
		Example: "  sublet probe ring desk1:7477 desk2:7477 desk3:7477 --count 100",
		Args:    cobra.RangeArgs(2, netprobe.MaxHops),
	})
}

// pathCommand gives a command the flags and the work that net and ring share.
func pathCommand(cmd *cobra.Command) *cobra.Command {
	var (
		path = netprobe.Path{Every: 100 * time.Millisecond, Timeout: 2 * time.Second}
		view instrumentView
	)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := checkRanges(intRange{"count", path.Count, 1, netprobe.MaxProbes}); err != nil {
			return err
		}
		if path.Every < netprobe.MinEvery || path.Timeout == 0 {
			return usagef("--every is at least %v, and --timeout is above zero", netprobe.MinEvery)
		}
		for _, text := range args {
			address, err := resolveReflector(text)
			if err != nil {
				return err
			}
			path.Route = append(path.Route, address)
		}
		probes, err := measurePath(cmd, path, &view)
		if err != nil {
			return err
		}
		profile := netprobe.NewProfile(probes)
		profile.Route = args
		if profile.Sent > 0 && !profile.Reached() {
			note(cmd, "Nothing came back. Does `sublet probe reflect` listen at %s, and may UDP pass? A ring also needs --peers there.", report.Some(args))
		}
		if view.csv {
			view.begin("time", "probe", "fate", "delay_ms", "spike", "reordered", "duplicates")
			for _, p := range probes {
				view.row(p.Sent, p.Number, p.Fate, delayCell(p.Fate, p.Delay), profile.IsSpike(p), p.Reordered, p.Duplicates)
			}
		}
		return view.end(profile)
	}
	cmd.Flags().IntVar(&path.Count, "count", 50, "how many probes to send")
	durationFlag(cmd, &path.Every, "every", "the time between probes")
	durationFlag(cmd, &path.Timeout, "timeout", "how long a reply may take")
	return view.register(cmd)
}

func measurePath(cmd *cobra.Command, path netprobe.Path, view *instrumentView) ([]netprobe.Probe, error) {
	ctx, stop := untilInterrupted(cmd)
	defer stop()
	progress := report.NewProgress(cmd.ErrOrStderr(), "Probing")
	defer progress.Clear()
	view.begin("time", "probe", "fate", "delay_ms")
	// A slow terminal must not hold replies up, so the view drops what it cannot show.
	events, shown := make(chan netprobe.Event, 4096), make(chan struct{})
	path.Watch = func(event netprobe.Event) {
		select {
		case events <- event:
		default:
		}
	}
	go func() {
		defer close(shown)
		for e := range events {
			if !view.json && !view.csv {
				view.row(time.Now(), e.Number, e.Fate, delayCell(e.Fate, e.Delay))
			} else {
				progress.Set(int64(e.Number), int64(path.Count))
			}
		}
	}()
	probes, err := path.Measure(ctx)
	close(events)
	<-shown
	return probes, err
}

func delayCell(fate netprobe.Fate, delay time.Duration) string {
	if fate == netprobe.Lost {
		return ""
	}
	return netprobe.Delay(delay).String()
}

func newProbeReflect() *cobra.Command {
	var (
		listen    string
		perSecond int
		peerNames []string
		length    time.Duration
		view      instrumentView
	)
	cmd := &cobra.Command{
		Use:   "reflect",
		Short: "Answer the probes of `probe net` and `probe ring`",
		Long: `reflect answers sublet's probes and nothing else, with as many bytes as it received, and at
a limited rate. It passes a ring's probes on only between its peers. It prints its totals
whenever they have changed, and runs until Ctrl-C.`,
		Example: "  sublet probe reflect --listen 127.0.0.1:7477\n  sublet probe reflect --listen :7477 --peers 192.0.2.0/24",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := checkRanges(intRange{"rate", perSecond, 1, 100 * netprobe.DefaultRate}); err != nil {
				return err
			}
			peers, err := parsePeers(peerNames)
			if err != nil {
				return err
			}
			address, err := resolveUDP(listen)
			if err != nil {
				return err
			}
			ctx, stop := untilInterrupted(cmd)
			defer stop()
			if length > 0 {
				defer time.AfterFunc(length, stop).Stop()
			}
			reflector, err := netprobe.NewReflector(address, perSecond, peers)
			if err != nil {
				return err
			}
			note(cmd, "Listening on %s.", reflector.Address())
			view.begin("time", "answered", "passed_on", "traffic", "ignored", "rate_limited", "refused")
			var shown netprobe.Counts
			err = everySecond(func() error { return reflector.Serve(ctx) }, func() {
				if c := reflector.Counts(); c != shown {
					shown = c
					view.row(time.Now(), c.Answered, c.Passed, c.Traffic, c.Ignored, c.Limited, c.Refused)
				}
			})
			if err != nil {
				return err
			}
			return view.end(shown)
		},
	}
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:7477", "the UDP `address` to listen at; :PORT is every interface")
	cmd.Flags().IntVar(&perSecond, "rate", netprobe.DefaultRate, "the most answers a second to one sender; all senders together get ten times that")
	cmd.Flags().StringSliceVar(&peerNames, "peers", nil, "the `addresses` or networks that a ring may include (default: loopback if it listens there, else none)")
	durationFlag(cmd, &length, "for", "stop after this long")
	return view.register(cmd)
}

func parsePeers(texts []string) ([]netip.Prefix, error) {
	var peers []netip.Prefix
	for _, text := range texts {
		prefix, err := netip.ParsePrefix(text)
		if address, plain := netip.ParseAddr(text); plain == nil {
			prefix, err = address.Prefix(address.BitLen())
		}
		if err != nil {
			return nil, usagef("--peers: %q is neither an address nor a network like 192.0.2.0/24", text)
		}
		peers = append(peers, prefix)
	}
	return peers, nil
}

// resolveUDP looks up HOST:PORT. An empty host is every interface.
func resolveUDP(text string) (netip.AddrPort, error) {
	host, portText, err := net.SplitHostPort(text)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil {
		return netip.AddrPort{}, usagef("%q is not an address with a port; write it like 127.0.0.1:7477", text)
	}
	if host == "" {
		return netip.AddrPortFrom(netip.IPv4Unspecified(), uint16(port)), nil
	}
	found, err := net.ResolveUDPAddr("udp", text)
	if err != nil {
		return netip.AddrPort{}, fmt.Errorf("cannot find %q: %w", host, err)
	}
	return netip.AddrPortFrom(found.AddrPort().Addr().Unmap(), uint16(port)), nil
}

// resolveReflector looks up the address of one reflector.
func resolveReflector(text string) (netip.AddrPort, error) {
	address, err := resolveUDP(text)
	if err == nil && (address.Port() == 0 || address.Addr().IsUnspecified() || address.Addr().IsMulticast()) {
		err = usagef("%q does not name one machine and port; write it like 127.0.0.1:7477", text)
	}
	return address, err
}
