package hub

import (
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// rateLimit is a token bucket: the requests a second, and how many may come at once.
type rateLimit struct {
	steady rate.Limit
	burst  int
}

var (
	personRate    = rateLimit{100, 1000}
	agentRate     = rateLimit{2, 60}
	anonymousRate = rateLimit{10, 200}
)

// maxRateKeys bounds the memory that addresses with no valid token can take.
const maxRateKeys = 100_000

// rateKey is the token, or else the address, that a request counts against.
type rateKey struct {
	token   int64
	address string
}

// rateLimiter limits the rate of requests. Its zero value is ready for use.
type rateLimiter struct {
	mu      sync.Mutex
	buckets map[rateKey]*rate.Limiter
}

func (p *rateLimiter) allows(who rateKey, allowed rateLimit, now time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.buckets == nil || len(p.buckets) >= maxRateKeys {
		p.buckets = map[rateKey]*rate.Limiter{}
	}
	if p.buckets[who] == nil {
		p.buckets[who] = rate.NewLimiter(allowed.steady, allowed.burst)
	}
	return p.buckets[who].AllowN(now, 1)
}
