package placement

import (
	"math"

	"sublet/internal/model/regress"
)

// free returns the chance that the owner is not there when the first piece
// starts, and does not return before the last ends.
func (o *outlook) free(pieces []piece) float64 {
	if len(pieces) == 0 {
		return 1
	}
	// The margin keeps rounding from making a span overlap a bar that it only touches.
	const margin = 1e-6
	if last := &pieces[len(pieces)-1]; len(o.bars) > 0 && o.nextBar(pieces[0].lead+margin).from < last.lead+last.length-margin {
		return 0
	}
	hazard, passed := 0.0, 0.0
	for i := range pieces {
		p := &pieces[i]
		hazard, passed = hazard+p.length*o.rate(p, passed), passed+p.length*float64(o.desk.returns[p.hour])
	}
	return o.freeAtStart(&pieces[0]) * math.Exp(-hazard)
}

// freeAtStart returns the chance that the owner is not there when a piece starts.
func (o *outlook) freeAtStart(p *piece) float64 {
	if p.lead == 0 && o.Idle() {
		return 1
	}
	hazard := o.opening(p.lead) * float64(o.desk.there[p.hour]) * math.Exp(regress.Dot(o.there[:], p.firstFades[:]))
	return (1 - o.staying(p.lead)) * math.Exp(-hazard)
}

// rate returns the returns an hour during a piece, if there has been none where
// passed were usual. An owner who has not come so far is less likely to come next.
func (o *outlook) rate(p *piece, passed float64) float64 {
	usual := float64(o.desk.returns[p.hour])
	x := lullOf(o.Room.public, usual, passed, o.missed*p.fades[lasting], o.spurned*p.fades[lasting])
	return usual * math.Exp(regress.Dot(o.returns[:], p.fades[:])+o.Room.weights.returns.absence(&x))
}

// rateAfterVisit is rate in a later absence, of which the present one says nothing.
func (o *outlook) rateAfterVisit(p *piece, passed float64) float64 {
	usual := float64(o.desk.returns[p.hour])
	x := lullOf(o.Room.public, usual, passed, 0, 0)
	return usual * math.Exp(o.Room.weights.returns.absence(&x))
}

// lull is what the model is told of the returns that have not come, before the
// span and in it. A public machine that everyone passes by is likely to be out of
// order, and then it matters little how busy the hour usually is.
type lull [10]float64

func lullOf(public, usual, passed, missed, spurned float64) lull {
	busy := 2 * usual / (usual + 0.4)
	some, many, most := rise(spurned+passed, 2), rise(spurned+passed, 5), rise(spurned+passed, 12)
	late := 2 * passed / (passed + 2 + missed)
	return lull{
		late, some, many, most,
		some * busy, many * busy, most * busy,
		2 * public, 2 * public * late, 2 * public * many,
	}
}

// rise goes from 0 to 1, and is halfway at half.
func rise(x, half float64) float64 { return x * x / (x*x + half*half) }

// opening returns how far the owner has had time to come, lead hours from now.
func (o *outlook) opening(lead float64) float64 {
	if !o.Known() {
		return 1
	}
	return lead / (lead + 1)
}

// staying returns the chance that a visit under way lasts another lead hours.
func (o *outlook) staying(lead float64) float64 {
	if !o.Present {
		return 0
	}
	return math.Exp(-lead / o.desk.visit)
}
