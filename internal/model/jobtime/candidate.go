package jobtime

import (
	"cmp"
	"math"
	"slices"

	"sublet/internal/model/regress"
)

// candidate is a run time that a job might have, with the features that weigh it.
type candidate struct {
	// at is in log seconds.
	at float64
	// prior is the log of its weight before anything is learned.
	prior    float32
	features [candidateFeatures]uint8
}

// example is the network's input for one job. It becomes a training example when
// the job ends.
type example struct {
	candidates []candidate
	features   [jobFeatures]uint8
	bias       *row
}

func (l *example) clone() *example {
	copied := *l
	copied.candidates = slices.Clone(l.candidates)
	return &copied
}

// origin is where a candidate comes from.
type origin uint8

const (
	// fromPast is an ended job's run time, and fromScaled the same share of this
	// job's requested time as that job used of its own.
	fromPast origin = iota
	fromScaled
	fromOthers
	// fromRunning is somewhat more than an unfinished job has run so far.
	fromRunning
	// fromLimit is a share of the requested time, and fromFixed a fixed time.
	fromLimit
	fromFixed
)

var (
	limitShares = []float64{0, math.Log(0.6), math.Log(0.2)}
	fixedTimes  = []float64{math.Log(2), math.Log(12), math.Log(70), math.Log(400), math.Log(2500), math.Log(15000)}
)

// generator makes the candidates for one job after another, and reuses its memory.
type generator struct {
	example example
	job     *record
	round   int
	// elapsed is how long the user's running jobs have run, and elapsedOfCategory
	// those of the job's own category.
	elapsed, elapsedOfCategory []float64
	// ofCategory counts the candidates so far from jobs of that category.
	ofCategory int
	// sums is scratch space for describeSupport.
	sums []float64
}

// generate returns a job's candidates in rising order. They last until the next call.
func (g *generator) generate(job *record) *example {
	g.job, g.ofCategory, g.example.candidates = job, 0, g.example.candidates[:0]
	g.round++
	g.addRunning()
	rank := 0
	for _, s := range []*window{&job.user.window, &job.category.window, &job.userApp.window, job.application, job.shape} {
		for _, past := range slices.Backward(s.jobs) {
			if past.round != g.round {
				past.round = g.round
				g.addPast(past, rank)
				rank++
			}
		}
	}
	if job.limit > 0 {
		for i, share := range limitShares {
			// With nothing else to go by, the prediction is the requested time.
			g.add(fromLimit, i, job.logLimit+share, -1.5+regress.Indicator(share == 0))
		}
	}
	for i, at := range fixedTimes {
		if job.limit == 0 || at < job.logLimit {
			g.add(fromFixed, i, at, -3.5)
		}
	}
	slices.SortFunc(g.example.candidates, func(a, b candidate) int { return cmp.Compare(a.at, b.at) })
	g.describeSupport()
	g.example.features, g.example.bias = g.describeJob(), &job.user.bias
	return &g.example
}

// addRunning notes how long the user's running jobs have run, and adds candidates
// from the oldest of them, of the job's own category if there is one.
func (g *generator) addRunning() {
	job := g.job
	g.elapsed, g.elapsedOfCategory = g.elapsed[:0], g.elapsedOfCategory[:0]
	var oldest *record
	for _, unfinished := range job.user.unfinished {
		if !unfinished.running {
			continue
		}
		elapsed := logGap(unfinished.started, job.submitted)
		g.elapsed = append(g.elapsed, elapsed)
		if unfinished.category == job.category {
			g.elapsedOfCategory = append(g.elapsedOfCategory, elapsed)
		}
		if oldest == nil || unfinished.category == job.category && oldest.category != job.category {
			oldest = unfinished
		}
	}
	if oldest == nil {
		return
	}
	for i, more := range []float64{0.3, 1.2} {
		if at := logGap(oldest.started, job.submitted) + more; job.limit == 0 || at < job.logLimit {
			g.add(fromRunning, i, at, -2).features[featureMatch] = match(job, oldest)
		}
	}
}

// scaledRanks is how many of the latest jobs also give a scaled candidate.
const scaledRanks = 6

func (g *generator) addPast(past *record, rank int) {
	job := g.job
	from, prior := fromPast, similarity(job, past)-0.7*math.Log(float64(1+rank))
	if past.user != job.user {
		from = fromOthers
	}
	rescale := job.limit > 0 && past.limit > 0 && job.limit != past.limit
	fits := !rescale || past.length < job.logLimit+overrun
	if fits {
		g.compare(g.add(from, rank, past.length, prior), past)
	}
	if rescale && (!fits || rank < scaledRanks) {
		g.compare(g.add(fromScaled, rank, past.length+job.logLimit-past.logLimit, prior-0.5), past)
	}
	if past.category == job.category {
		g.ofCategory++
	}
}

// similarity is the log of the weight that a past job starts with.
func similarity(job, past *record) float64 {
	oneIf := regress.Indicator
	return 2*oneIf(job.user == past.user) + 1.5*oneIf(job.applicationID == past.applicationID) +
		oneIf(job.size == past.size) + 1.5*oneIf(job.limit == past.limit) + 0.5*oneIf(job.category == past.category) - 4.5
}

func (g *generator) add(from origin, rank int, at, prior float64) *candidate {
	g.example.candidates = append(g.example.candidates, candidate{at: at, prior: float32(prior)})
	added := &g.example.candidates[len(g.example.candidates)-1]
	g.describe(added, from, rank)
	return added
}
