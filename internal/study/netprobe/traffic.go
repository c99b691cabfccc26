package netprobe

import (
	"context"
	"fmt"
	"net/netip"
	"time"
)

// TrafficBytes is the size of a datagram of generated traffic, as in Meyer's study.
const TrafficBytes = 1000

// NewSender returns a function that sends one datagram of traffic to a reflector,
// which counts it and does not answer. Its socket lasts as long as the function.
func NewSender(to netip.AddrPort) (send func() error, err error) {
	socket, err := openSocket(to)
	if err != nil {
		return nil, err
	}
	wire := packet{kind: kindTraffic}.encode(TrafficBytes)
	return func() error { return socket.send(wire) }, nil
}

// Ping fails unless a reflector answers at an address within a few seconds.
func Ping(ctx context.Context, to netip.AddrPort) error {
	ctx, answered := context.WithCancel(ctx)
	defer answered()
	probes, err := Path{Route: []netip.AddrPort{to}, Count: 3, Every: time.Second, Timeout: 3 * time.Second, Watch: func(e Event) {
		if e.Fate != Lost {
			answered()
		}
	}}.Measure(ctx)
	if err == nil && !NewProfile(probes).Reached() {
		err = fmt.Errorf("no reflector answers at %s; start `sublet probe reflect` there", to)
	}
	return err
}

// ServeOnLoopback runs a reflector until ctx is done, and returns its address.
func ServeOnLoopback(ctx context.Context) (netip.AddrPort, error) {
	reflector, err := NewReflector(netip.MustParseAddrPort("127.0.0.1:0"), DefaultRate, nil)
	if err != nil {
		return netip.AddrPort{}, err
	}
	go func() { _ = reflector.Serve(ctx) }()
	return reflector.Address(), nil
}
