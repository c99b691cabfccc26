package cli

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/study/netprobe"
)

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
