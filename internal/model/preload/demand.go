package preload

import (
	"fmt"
	"math"
	"time"

	"sublet/internal/model/timeline"
)

const (
	// replaceMargin is how many times likelier to be used a copy must be than the
	// one it replaces, so that copies do not chase the forecast's noise.
	replaceMargin = 3
	// emptyDiscount lowers the price of a load that replaces nothing.
	emptyDiscount = 0.1
)

// budget counts the loads that Demand may still begin. A request earns at least
// the one load that it may need itself, so the balance is never negative, and
// the budget holds at every moment of every log.
type budget struct{ perRequest, balance float64 }

// earn credits a request that was served. Savings are capped, so that a calm
// month does not pay for a storm of loads.
func (b *budget) earn(machines int) {
	most := float64(max(2000, 40*machines))
	b.balance = max(b.balance+1, min(b.balance+b.perRequest, most))
}

func (b *budget) spend() { b.balance-- }

// price is the least gain in chance of use for which a load is begun. It falls
// as savings grow, and so settles where loads are spent as fast as they are earned.
func (b *budget) price() float64 {
	return 0.1 * math.Pow(1+b.balance/30, -1.5)
}

// demand loads the copy that saves the most expected waiting.
//
// With k copies of an image ready or loading now, the users waiting for it one
// load time from now are those beyond the kth to arrive until then. So the kth
// copy saves waiting at a rate equal to the chance of k or more requests within
// one load time. That chance is the copy's worth.
type demand struct {
	budget *budget
	*forecast
}

func (d *demand) worth(_ *fleet, of *image) float64 { return d.chance(of, of.spare) }

func (d *demand) plan(f *fleet) time.Time {
	d.fit(len(f.machines))
	d.advance(f.now)
	for d.budget.balance >= 1 && d.loadBest(f) {
		d.budget.spend()
	}
	return d.due
}

// loadBest plans the most wanted copy, if it is worth its price and its place.
func (d *demand) loadBest(f *fleet) bool {
	wanted, gain := d.mostWanted()
	at, loss, price := f.vacancy(), 0.0, d.budget.price()
	if at >= 0 {
		price *= emptyDiscount
	} else if gain > price {
		at, loss = f.leastWorth(d)
	}
	if at < 0 || gain <= price+replaceMargin*loss {
		return false
	}
	f.preload(at, wanted, demandReason(wanted, gain, loss))
	return true
}

func demandReason(wanted *image, gain, loss float64) string {
	risk := "Somebody may ask for it before a copy could load"
	if wanted.spare > 0 {
		risk = fmt.Sprintf("Demand may use up its spare copies, now %d, before another could load", wanted.spare)
	}
	reason := fmt.Sprintf("%s: a %.1f%% chance in %s", risk, 100*gain, timeline.SayDuration(wanted.loadTime))
	if loss > 0 {
		reason += fmt.Sprintf(", against %.1f%% for the copy that it replaces", 100*loss)
	}
	return reason + "."
}
