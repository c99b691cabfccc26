package netprobe

import (
	"context"
	"errors"
	"hash/maphash"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// DefaultRate is the answers a second that one sender gets. It is just enough
	// for probes at MinEvery.
	DefaultRate = 1000
	// sendersAtFullRate is how many times one sender's rate all may have together.
	sendersAtFullRate = 10
	// Senders share a fixed number of token buckets, so forged ones cost no memory.
	tokenBuckets = 1024
	// socketBuffer holds a second of probes while a busy machine runs other work.
	socketBuffer = 1 << 20
)

// Counts counts what a reflector did with the datagrams that it received.
type Counts struct {
	Answered int `json:"answered"`
	// Passed counts the probes of a ring that were sent on.
	Passed int `json:"passed_on"`
	// Traffic came from a load generator, and Ignored from anything else.
	Traffic int `json:"traffic"`
	Ignored int `json:"ignored"`
	// Limited were over the rate. Refused were in a ring with an address that is
	// not a peer's, or could not be sent.
	Limited int `json:"rate_limited"`
	Refused int `json:"refused"`
}

// Reflector answers probes. For each datagram it sends at most one, of the same
// size.
type Reflector struct {
	conn  *net.UDPConn
	peers []netip.Prefix
	seed  maphash.Seed
	each  [tokenBuckets]*rate.Limiter
	all   *rate.Limiter

	mu     sync.Mutex
	counts Counts
}

// NewReflector listens at an address. It answers each sender perSecond times a
// second, and takes part in rings only among its peers. One that listens on
// loopback has the rest of loopback for peers, unless others are given.
func NewReflector(address netip.AddrPort, perSecond int, peers []netip.Prefix) (*Reflector, error) {
	conn, err := listenUDP(address)
	if err != nil {
		return nil, err
	}
	if len(peers) == 0 && address.Addr().IsLoopback() {
		peers = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")}
	}
	total := sendersAtFullRate * perSecond
	r := &Reflector{conn: conn, peers: peers, seed: maphash.MakeSeed(), all: rate.NewLimiter(rate.Limit(total), total)}
	for i := range r.each {
		r.each[i] = rate.NewLimiter(rate.Limit(perSecond), perSecond)
	}
	return r, nil
}

func listenUDP(address netip.AddrPort) (*net.UDPConn, error) {
	conn, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(address))
	if err == nil {
		// The system's own size serves where it allows no more.
		_ = conn.SetReadBuffer(socketBuffer)
	}
	return conn, err
}

func localAddress(conn *net.UDPConn) netip.AddrPort {
	return unmapped(conn.LocalAddr().(*net.UDPAddr).AddrPort())
}

func unmapped(address netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(address.Addr().Unmap(), address.Port())
}

// Address is where the reflector listens.
func (r *Reflector) Address() netip.AddrPort { return localAddress(r.conn) }

// Counts returns the totals so far. It may be called during Serve.
func (r *Reflector) Counts() Counts {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.counts
}

// Serve answers until ctx is done, and then closes the socket.
func (r *Reflector) Serve(ctx context.Context) error {
	defer r.conn.Close()
	defer context.AfterFunc(ctx, func() { _ = r.conn.Close() })()
	// Windows fails a read whose datagram does not fit.
	buffer := make([]byte, 1<<16)
	for {
		n, from, err := r.conn.ReadFromUDPAddrPort(buffer)
		if errors.Is(err, net.ErrClosed) {
			return nil
		}
		if err != nil {
			return err
		}
		r.mu.Lock()
		*r.handle(buffer[:n], unmapped(from), time.Now())++
		r.mu.Unlock()
	}
}

// handle deals with a datagram, and returns the count that it belongs to.
func (r *Reflector) handle(wire []byte, from netip.AddrPort, now time.Time) *int {
	p, ours := decodePacket(wire)
	inRing := len(p.route) > 0
	switch {
	case ours && p.kind == kindTraffic:
		return &r.counts.Traffic
	case !ours || p.kind != kindProbe || len(wire) > maxDatagram || inRing && p.hop == len(p.route):
		return &r.counts.Ignored
	}
	to, count := from, &r.counts.Answered
	if inRing {
		if p.hop == 0 {
			p.route[len(p.route)-1] = from
		}
		to, count = p.route[p.hop], &r.counts.Passed
		p.hop++
		if !r.isPeer(from) || !r.isPeer(to) {
			return &r.counts.Refused
		}
	}
	if p.hop == len(p.route) {
		p.kind = kindReply
	}
	if !r.each[maphash.Comparable(r.seed, from.Addr())%tokenBuckets].AllowN(now, 1) || !r.all.AllowN(now, 1) {
		return &r.counts.Limited
	}
	if _, err := r.conn.WriteToUDPAddrPort(p.encode(len(wire)), to); err != nil {
		return &r.counts.Refused
	}
	return count
}

func (r *Reflector) isPeer(address netip.AddrPort) bool {
	return slices.ContainsFunc(r.peers, func(peers netip.Prefix) bool { return peers.Contains(address.Addr()) })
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
