package hub

import (
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// allowance is the requests a second, and how many may come at once.
type allowance struct {
	steady rate.Limit
	burst  int
}

var (
	personRate   = allowance{100, 1000}
	agentRate    = allowance{2, 60}
	strangerRate = allowance{10, 200}
)

// maxPayers bounds the memory that strangers' addresses can take.
const maxPayers = 100_000

// payer is whom a request counts against.
type payer struct {
	token   int64
	address string
}

// pace limits the rate of requests. Its zero value is ready for use.
type pace struct {
	mu      sync.Mutex
	buckets map[payer]*rate.Limiter
}

func (p *pace) allows(who payer, allowed allowance, now time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.buckets == nil || len(p.buckets) >= maxPayers {
		p.buckets = map[payer]*rate.Limiter{}
	}
	if p.buckets[who] == nil {
		p.buckets[who] = rate.NewLimiter(allowed.steady, allowed.burst)
	}
	return p.buckets[who].AllowN(now, 1)
}
