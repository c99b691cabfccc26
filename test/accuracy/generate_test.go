//go:build linux

package accuracy

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// monday is when all generated data begin. The generators count hours from it.
var monday = time.Date(2025, 1, 6, 0, 0, 0, 0, time.UTC)

func stamp(hour float64) string {
	return monday.Add(time.Duration(hour * float64(time.Hour))).Format(time.RFC3339)
}

// dice draws the same numbers in every run.
type dice struct{ *rand.Rand }

func newDice() dice { return dice{rand.New(rand.NewPCG(1, 2))} }

func (d dice) chance(p float64) bool               { return d.Float64() < p }
func (d dice) between(low, high float64) float64   { return low + d.Float64()*(high-low) }
func (d dice) normal(mean, spread float64) float64 { return mean + spread*d.NormFloat64() }
func (d dice) logNormal(median, sigma float64) float64 {
	return median * math.Exp(sigma*d.NormFloat64())
}

// popular returns a number below n, with chances that fall as in Zipf's law.
func (d dice) popular(n int) int { return int(math.Pow(float64(n+1), d.Float64())) - 1 }

// activity is how busy a campus is at an hour, from nearly 0 at night to 1 on a working afternoon.
func activity(hour float64) float64 {
	level := 0.01 + math.Exp(-math.Pow((math.Mod(hour, 24)-14)/4.5, 4))
	if int(hour/24)%7 >= 5 {
		return level / 5
	}
	return level
}

// arrivals returns the hours of a Poisson process that follows activity, with a rate
// of peak an hour at its busiest.
func (d dice) arrivals(days int, peak float64) (hours []float64) {
	for at := d.ExpFloat64() / peak; at < float64(days*24); at += d.ExpFloat64() / peak {
		if d.chance(activity(at)) {
			hours = append(hours, at)
		}
	}
	return hours
}

const traceHeader = "machine,start,end\n"

// office generates 12 desks for 20 weeks. Each owner has their own hours, lunch time,
// weekly meeting and day at home, takes short breaks, and is sometimes away for a week.
func office() string {
	d, trace := newDice(), strings.Builder{}
	trace.WriteString(traceHeader)
	for owner := range 12 {
		comes, lunch, works := d.between(7, 10.5), d.between(11.5, 13.5), d.between(6, 9.5)
		meetingDay, homeDay, onLeave := d.IntN(5), d.IntN(7), false
		for day := range 140 {
			if day%7 == 0 {
				onLeave = d.chance(0.1)
			}
			attends := 0.92
			if onLeave || day%7 >= 5 || day%7 == homeDay {
				attends = 0.06
			}
			if !d.chance(attends) {
				continue
			}
			at := d.normal(comes, 0.4)
			for leaves := at + d.normal(works, 0.8); at < leaves; {
				end := at + 0.02 + d.logNormal(0.6, 0.6)
				fmt.Fprintf(&trace, "office-%d,%s,%s\n", owner, stamp(float64(day*24)+at), stamp(float64(day*24)+end))
				switch {
				case at < lunch && end >= lunch:
					at = end + d.logNormal(0.8, 0.25)
				case day%7 == meetingDay && at < 15 && end >= 15:
					at = end + d.logNormal(1.5, 0.2)
				default:
					at = end + 0.02 + d.logNormal(0.1, 1)
				}
			}
		}
	}
	return trace.String()
}

// library generates a room of 24 public desktops for 16 weeks. Some seats are better
// liked, busy days come in runs, and crowds come and go at hours that no habit foretells.
func library() string {
	const seats, step = 24, 1.0 / 12
	d, trace := newDice(), strings.Builder{}
	trace.WriteString(traceHeader)
	var takenUntil [seats]float64
	var term, crowd float64
	for at := 0.0; at < 112*24; at += step {
		// Both are logs of a factor that drifts: over a week, and over two hours.
		term += d.normal(-term*step/168, 0.6*math.Sqrt(2*step/168))
		crowd += d.normal(-crowd*step/2, 0.9*math.Sqrt(2*step/2))
		for seat := range seats {
			rate := 0.7 * math.Exp(term+crowd-float64(seat)/8) * activity(at)
			if at > takenUntil[seat] && d.chance(rate*step) {
				start := at + d.between(0, step)
				takenUntil[seat] = start + 0.02 + d.logNormal(0.5, 0.8)
				fmt.Fprintf(&trace, "library-%d,%s,%s\n", seat, stamp(start), stamp(takenUntil[seat]))
			}
		}
	}
	return trace.String()
}

// row is a line of a log, with the hour by which it is sorted.
type row struct {
	at   float64
	text string
}

func sorted(rows []row) []row {
	slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(a.at, b.at) })
	return rows
}

// jobLog generates 20 weeks on 64 processors. Each of 40 users has three kinds of job,
// keeps to one for a while, submits it in bursts, and now and then replaces it. Requests
// are generous, run times have a heavy tail, some kinds are brief trials, and a few runs crash.
func jobLog() string {
	type kind struct {
		size, request int
		run           float64
	}
	d := newDice()
	newKind := func() kind {
		run := min(d.logNormal(1500, 1.4), 40000)
		request := 3600 * int(1+min(run*(1.5+d.logNormal(4, 1.2))/3600, 23))
		if d.chance(0.3) {
			run = d.logNormal(30, 1)
		}
		return kind{1 << d.IntN(6), request, run}
	}
	var kinds [40][3]kind
	var current [len(kinds)]int
	var rows []row
	for _, at := range d.arrivals(140, 4.5) {
		user := d.popular(len(kinds))
		if d.chance(0.3) {
			current[user] = d.popular(3)
		}
		which := current[user]
		k := &kinds[user][which]
		if k.size == 0 || d.chance(0.08) {
			*k = newKind()
		}
		for more := true; more; more = d.chance(0.65) {
			run, status := min(1+int(d.logNormal(k.run, 0.25)), k.request), 1
			if d.chance(0.03) {
				run, status = 1+d.IntN(30), 0
			}
			rows = append(rows, row{at, fmt.Sprintf("%d %d %d -1 %.0f %d %d -1 %d %d 1 %d 1 1 -1 -1",
				d.IntN(600), run, k.size, d.logNormal(2000*float64(1+user%7), 0.3), k.size, k.request, status, 1+user, 1+3*user+which)})
			at += d.logNormal(0.05, 1.2)
		}
	}
	var log strings.Builder
	fmt.Fprintf(&log, "; Note: generated\n; MaxProcs: 64\n; UnixStartTime: %d\n", monday.Unix())
	for i, r := range sorted(rows) {
		fmt.Fprintf(&log, "%d %.0f %s\n", i+1, r.at*3600, r.text)
	}
	return log.String()
}

// requestLog generates 8 weeks of requests for 120 images. A few are popular, which ones
// changes every fortnight, and a request is often followed by one for the same image or the next.
func requestLog() string {
	const images = 120
	d := newDice()
	var rows []row
	for _, at := range d.arrivals(56, 4) {
		image := (d.popular(images) + 7*int(at/336)) % images
		for more := true; more; more = d.chance(0.6) {
			rows = append(rows, row{at, fmt.Sprintf("%s,image-%d,%.0f\n", stamp(at), image, 1+d.logNormal(900, 1))})
			if d.chance(0.25) {
				image = (image + 1) % images
			}
			at += d.logNormal(0.3, 0.8)
		}
	}
	var log strings.Builder
	log.WriteString("arrival,image,duration_s\n")
	for _, r := range sorted(rows) {
		log.WriteString(r.text)
	}
	return log.String()
}

// loadLog generates two weeks of samples of 12 machines. Each has its own mixture of a
// daily cycle, a slow drift and noise.
func loadLog() string {
	d, log := newDice(), strings.Builder{}
	log.WriteString("machine,time,load\n")
	for machine := range 12 {
		cycle, wander, noise, drift := d.between(0, 3), d.between(0, 0.15), d.between(0.1, 0.6), 0.0
		for sample := range 14 * 288 {
			at := float64(sample) / 12
			drift = d.normal(0.99*drift, wander)
			fmt.Fprintf(&log, "m%d,%s,%.2f\n", machine, stamp(at), max(0, d.normal(2+cycle*activity(at)+drift, noise)))
		}
	}
	return log.String()
}

// runTimes generates 200 runs of a job that load slows. One in twenty met some other delay.
func runTimes() string {
	d, runs := newDice(), strings.Builder{}
	runs.WriteString("load,seconds\n")
	for range 200 {
		load := d.between(0, 3)
		seconds := d.logNormal(100*(1+load), 0.05)
		if d.chance(0.05) {
			seconds *= 3
		}
		fmt.Fprintf(&runs, "%.2f,%.1f\n", load, seconds)
	}
	return runs.String()
}
