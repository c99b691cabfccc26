package preload

// featureCount is the most inputs that a model has.
const featureCount = loadTimeFeature + 1

// features are the inputs of a logistic model. Those not used stay zero.
type features [featureCount]float64

// The features of a first request. Nearly all are logarithms, so that the models
// multiply rates.
const (
	constantFeature = iota
	requestsInMinute
	requestsInFiveMinutes
	visitsInHalfHour
	visitsInThreeHours
	visitsInDay
	visitsInFiveDays
	visitsInMonth
	sessionsInDay
	sessionsInFiveDays
	sessionsInMonth
	sinceLatest
	// labVisitsSinceLatest counts the lab's visits since then, so that a night or a holiday
	// does not age an image as a working day does.
	labVisitsSinceLatest
	sinceFirst
	ownHour
	labBusy
	labUsual
	// inUse is near 1 just after a request, and falls to 0. Then the rest of the
	// lab says less, which the next two features let the model learn.
	inUse
	inUseLabBusy
	inUseLabUsual
	predictedInFiveMinutes
	predictedInHalfHour
	loadTimeFeature
)

// firstPrior is the guess before any outcome: recent use, and use at this hour,
// make a request likelier.
var firstPrior = features{
	constantFeature: -2.5, visitsInHalfHour: 0.5, visitsInThreeHours: 0.3, visitsInDay: 0.3, visitsInFiveDays: 0.3,
	sinceLatest: -0.3, ownHour: 0.5,
}

// furtherPrior gives some weight to the three features that follow the constant.
var furtherPrior = features{0, 0.3, 0.3, 0.3}

// inputs is what an image's history says at one moment.
type inputs struct {
	first features
	// lately is the requests in a load time: in the last one, and at the rates of
	// the last half hour and three hours.
	lately [3]float64
	// savedLately and savedEver are history.saved over three hours and a month.
	savedLately, savedEver [deepest]float32
}

// updateInputs brings the image's inputs up to the present.
func (h *history) updateInputs(a *activity) {
	h.decay(a)
	o, window, age := &h.inputs, h.window(), h.age(a.now)
	used := window / (window + age/4)
	// An image keeps the lab's hours until it has about this many visits.
	const priorVisits = 10
	o.first = features{
		constantFeature:        1,
		requestsInMinute:       ln(1 + h.requests[oneMinute]),
		requestsInFiveMinutes:  ln(1 + h.requests[fiveMinutes]),
		visitsInHalfHour:       ln(1 + 3*h.visits[halfHour]),
		visitsInThreeHours:     ln(1 + 3*h.visits[threeHours]),
		visitsInDay:            ln(1 + 3*h.visits[oneDay]),
		visitsInFiveDays:       ln(0.1 + h.visits[fiveDays]),
		visitsInMonth:          ln(0.1 + h.visits[month]),
		sessionsInDay:          ln(1 + 3*h.sessions[oneDay]),
		sessionsInFiveDays:     ln(0.1 + h.sessions[fiveDays]),
		sessionsInMonth:        ln(0.1 + h.sessions[month]),
		sinceLatest:            ln(1 + age/window),
		labVisitsSinceLatest:   ln(1 + (a.allVisits-h.labVisits)/5),
		sinceFirst:             ln(1 + (a.now-h.first)/day),
		ownHour:                ln((hourly(h.byHour[:]).at(a.hour)/a.hourShare + priorVisits) / (h.allVisits + priorVisits)),
		labBusy:                a.busy,
		labUsual:               a.usual,
		inUse:                  used,
		inUseLabBusy:           used * a.busy,
		inUseLabUsual:          used * a.usual,
		predictedInFiveMinutes: ln(1 + 10*h.predicted[fiveMinutes]),
		predictedInHalfHour:    ln(1 + 10*h.predicted[halfHour]),
		loadTimeFeature:        ln(window / (10 * minute)),
	}
	o.lately = [3]float64{0, h.requests[halfHour] * window / timescales[halfHour], h.requests[threeHours] * window / timescales[threeHours]}
	if age <= window {
		o.lately[0] = float64(len(h.within(a.now)))
	}
	for k := range h.saved {
		o.savedLately[k], o.savedEver[k] = float32(h.saved[k][threeHours]), float32(h.saved[k][month])
	}
}

// further returns the features of a kth request, given those before it, for k from 2.
func (o *inputs) further(k int) features {
	n, depth, x := float64(k), min(k, deepest)-1, &o.first
	ever, lately := oddsOfDeeper(&o.savedEver, depth, 1), oddsOfDeeper(&o.savedLately, depth, 0.5)
	return features{
		1, ever, lately, ln(1 + 3*o.lately[0]/n), ln(1 + 3*o.lately[1]/n), ln(1 + 3*o.lately[2]/n),
		ln(n), ln(0.2 + float64(o.savedEver[depth])), x[inUse], x[inUse] * ever, x[inUse] * lately,
		x[requestsInMinute], x[requestsInFiveMinutes], x[visitsInHalfHour], x[visitsInThreeHours], x[visitsInMonth],
		x[sessionsInMonth], x[sinceLatest] / 3, x[labBusy], x[labUsual], x[predictedInHalfHour], x[loadTimeFeature],
	}
}

// oddsOfDeeper returns the log odds that a copy was of use when the one before it
// was, drawn toward 2 to 3 by a prior of the given weight.
func oddsOfDeeper(saved *[deepest]float32, depth int, prior float64) float64 {
	deeper, before := float64(saved[depth]), float64(saved[depth-1])
	return ln((deeper + 0.4*prior) / (max(0, before-deeper) + 0.6*prior))
}
