package jobtime

import (
	"cmp"
	"math"
	"slices"
)

// guess is a run time that a job might have, and what speaks for it.
type guess struct {
	// at is in log seconds.
	at float64
	// prior is the log of its weight before anything is learned.
	prior  float32
	traits [guessTraits]uint8
}

// lesson is all that the network was told of a job.
type lesson struct {
	guesses []guess
	traits  [jobTraits]uint8
	bias    *row
}

func (l *lesson) clone() *lesson {
	copied := *l
	copied.guesses = slices.Clone(l.guesses)
	return &copied
}

// origin is where a guess comes from.
type origin uint8

const (
	// fromPast is an ended job's run time, and fromScaled the same share of this
	// job's requested time as that job used of its own.
	fromPast origin = iota
	fromScaled
	fromOthers
	// fromOpen is somewhat more than an unfinished job has run so far.
	fromOpen
	// fromLimit is a share of the requested time, and fromNothing a fixed time.
	fromLimit
	fromNothing
)

var (
	limitShares = []float64{0, math.Log(0.6), math.Log(0.2)}
	fixedTimes  = []float64{math.Log(2), math.Log(12), math.Log(70), math.Log(400), math.Log(2500), math.Log(15000)}
)

// guesser gathers the guesses for one job after another, in the same memory.
type guesser struct {
	lesson lesson
	job    *record
	round  int
	// elapsed is how long the user's running jobs have run, and elapsedOfKind
	// those of the job's own kind.
	elapsed, elapsedOfKind []float64
	// ofKind counts the guesses so far from jobs of that kind.
	ofKind int
	// sums is room for describeSupport.
	sums []float64
}

// gather returns a job's guesses in rising order. They last until the next call.
func (g *guesser) gather(job *record) *lesson {
	g.job, g.ofKind, g.lesson.guesses = job, 0, g.lesson.guesses[:0]
	g.round++
	g.gatherOpen()
	rank := 0
	for _, s := range []*shelf{&job.user.shelf, &job.kind.shelf, &job.program.shelf, job.application, job.alike} {
		for _, past := range slices.Backward(s.jobs) {
			if past.gathered != g.round {
				past.gathered = g.round
				g.addPast(past, rank)
				rank++
			}
		}
	}
	if job.limit > 0 {
		for i, share := range limitShares {
			// With nothing else to go by, the prediction is the requested time.
			g.add(fromLimit, i, job.logLimit+share, -1.5+oneIf(share == 0))
		}
	}
	for i, at := range fixedTimes {
		if job.limit == 0 || at < job.logLimit {
			g.add(fromNothing, i, at, -3.5)
		}
	}
	slices.SortFunc(g.lesson.guesses, func(a, b guess) int { return cmp.Compare(a.at, b.at) })
	g.describeSupport()
	g.lesson.traits, g.lesson.bias = g.describeJob(), &job.user.bias
	return &g.lesson
}

// gatherOpen notes how long the user's running jobs have run, and guesses from
// the oldest of them, of the job's own kind if there is one.
func (g *guesser) gatherOpen() {
	job := g.job
	g.elapsed, g.elapsedOfKind = g.elapsed[:0], g.elapsedOfKind[:0]
	var oldest *record
	for _, open := range job.user.open {
		if !open.running {
			continue
		}
		elapsed := logGap(open.started, job.submitted)
		g.elapsed = append(g.elapsed, elapsed)
		if open.kind == job.kind {
			g.elapsedOfKind = append(g.elapsedOfKind, elapsed)
		}
		if oldest == nil || open.kind == job.kind && oldest.kind != job.kind {
			oldest = open
		}
	}
	if oldest == nil {
		return
	}
	for i, more := range []float64{0.3, 1.2} {
		if at := logGap(oldest.started, job.submitted) + more; job.limit == 0 || at < job.logLimit {
			g.add(fromOpen, i, at, -2).traits[traitMatch] = match(job, oldest)
		}
	}
}

// scaledRanks is how many of the latest jobs also give a scaled guess.
const scaledRanks = 6

func (g *guesser) addPast(past *record, rank int) {
	job := g.job
	from, prior := fromPast, likeness(job, past)-0.7*math.Log(float64(1+rank))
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
	if past.kind == job.kind {
		g.ofKind++
	}
}

// likeness is the log of the weight that a past job starts with.
func likeness(job, past *record) float64 {
	return 2*oneIf(job.user == past.user) + 1.5*oneIf(job.applicationID == past.applicationID) +
		oneIf(job.size == past.size) + 1.5*oneIf(job.limit == past.limit) + 0.5*oneIf(job.kind == past.kind) - 4.5
}

func oneIf(b bool) float64 { return float64(bit(b)) }

func (g *guesser) add(from origin, rank int, at, prior float64) *guess {
	g.lesson.guesses = append(g.lesson.guesses, guess{at: at, prior: float32(prior)})
	added := &g.lesson.guesses[len(g.lesson.guesses)-1]
	g.describe(added, from, rank)
	return added
}
