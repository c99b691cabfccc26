package jobtime

import (
	"math"
	"math/rand/v2"
)

// width is the number of the network's hidden units.
const width = 16

type vector [width]float32

// row is a vector that is learned, by AdaGrad with one rate for all of it.
type row struct {
	value, gradient vector
	squares         float32
	touched         bool
}

// network gives each kernel of each guess its share of the distribution. Its
// hidden layer is the sum of a row for each trait, cut off at zero.
type network struct {
	guess  [guessTraits][levels]row
	job    [jobTraits][levels]row
	output [kernels]row

	// hidden, shares and slopes are of the lesson that was weighed last.
	hidden []vector
	shares []weights
	slopes []weights

	touched []*row
	draw    *rand.Rand
}

const (
	traitRate, outputRate = 0.13, 0.05
	// firstSquares tempers a row's first steps, and keepSquares lets a long log
	// go on teaching.
	firstSquares, keepSquares = 0.1, 0.9999
	// doubt is added to the density at a run time, so that a run far from every
	// guess teaches little.
	doubt = 0.1
	// slight is the pull below which only a sample of the guesses is blamed.
	slight = 0.05
)

// newNetwork returns a network that gives each guess about its prior weight.
// The noise only makes the hidden units differ, so its seed is fixed.
func newNetwork() *network {
	noise := rand.New(rand.NewPCG(1, 2))
	n := &network{draw: noise}
	for t := range n.guess {
		for j := range width {
			common := noise.NormFloat64() * 0.02
			for l := range levels {
				n.guess[t][l].value[j] = float32(common + noise.NormFloat64()*0.03)
			}
		}
	}
	for k := range n.output {
		for j := range width {
			n.output[k].value[j] = float32(0.2 * (float64(j%2*2-1) + 0.7*noise.NormFloat64()))
		}
	}
	return n
}

// weigh returns the shares of a lesson's guesses. They last until the next call.
func (n *network) weigh(l *lesson) []weights {
	common := l.bias.value
	for t, level := range l.traits {
		common.add(&n.job[t][level].value)
	}
	n.hidden, n.shares = resize(n.hidden, len(l.guesses)), resize(n.shares, len(l.guesses))
	total := 0.0
	for i := range l.guesses {
		for k, score := range n.score(&l.guesses[i], &common, &n.hidden[i]) {
			n.shares[i][k] = math.Exp(min(max(float64(score), -60), 60))
			total += n.shares[i][k]
		}
	}
	for i := range n.shares {
		for k := range kernels {
			n.shares[i][k] *= 1 / total
		}
	}
	return n.shares
}

// score fills in a guess's hidden layer, and returns the logs of its weights.
// Most of the time goes here, so the rows are added eight at a time.
func (n *network) score(g *guess, common, hidden *vector) [kernels]float32 {
	*hidden = *common
	at := func(t int) *vector { return &n.guess[t][g.traits[t]%levels].value }
	for t := 0; t < guessTraits; t += 8 {
		a, b, c, d, e, f, g, h := at(t), at(t+1), at(t+2), at(t+3), at(t+4), at(t+5), at(t+6), at(t+7)
		for j := range width {
			hidden[j] += (a[j] + b[j]) + (c[j] + d[j]) + ((e[j] + f[j]) + (g[j] + h[j]))
		}
	}
	sharp, near, broad := g.prior, g.prior, g.prior-1
	for j, x := range hidden {
		x = cutOff(x)
		sharp += x * n.output[0].value[j]
		near += x * n.output[1].value[j]
		broad += x * n.output[2].value[j]
	}
	return [kernels]float32{sharp, near, broad}
}

// cutOff is max(x, 0) with no branch, whose outcome a processor could not guess.
func cutOff(x float32) float32 { return math.Float32frombits(math.Float32bits(x) & positive(x)) }

// positive is all ones unless x has a minus sign, and else zero.
func positive(x float32) uint32 { return math.Float32bits(x)>>31 - 1 }

// learn takes one step towards making a job's actual log time likelier.
func (n *network) learn(l *lesson, actual float64) {
	var common vector
	for i, pull := range n.pulls(l, actual) {
		// Dropping the slight pulls, which are nearly all downward, would make the
		// scores drift. A sample that is scaled up has the right mean.
		size := math.Abs(pull[0]) + math.Abs(pull[1]) + math.Abs(pull[2])
		if size >= slight || n.draw.Float64()*slight < size {
			scale := max(1, slight/size)
			scaled := [kernels]float32{float32(scale * pull[0]), float32(scale * pull[1]), float32(scale * pull[2])}
			n.blame(&l.guesses[i], &n.hidden[i], scaled, &common)
		}
	}
	for t, level := range l.traits {
		n.touch(&n.job[t][level]).add(&common)
	}
	n.touch(l.bias).add(&common)
	for _, r := range n.touched {
		r.step(traitRate)
	}
	n.touched = n.touched[:0]
	for k := range n.output {
		n.output[k].step(outputRate)
	}
}

// pulls returns the slope of log(density at actual + doubt) in each score.
func (n *network) pulls(l *lesson, actual float64) []weights {
	// Beyond this many of its own widths, a kernel adds nothing.
	const reach = 30
	shares := n.weigh(l)
	n.slopes = resize(n.slopes, len(shares))
	clear(n.slopes)
	density := 0.0
	for i := range shares {
		distance := math.Abs(actual - l.guesses[i].at)
		for k, rate := range rates {
			if rate*distance < reach {
				n.slopes[i][k] = shares[i][k] * rate * math.Exp(-rate*distance)
				density += n.slopes[i][k]
			}
		}
	}
	for i := range shares {
		for k, share := range shares[i] {
			n.slopes[i][k] = (n.slopes[i][k] - share*density) / (density + doubt)
		}
	}
	return n.slopes
}

// blame passes the pull on a guess's scores back to the rows that made them.
func (n *network) blame(g *guess, hidden *vector, pull [kernels]float32, common *vector) {
	var back vector
	sharp, near, broad := &n.output[0], &n.output[1], &n.output[2]
	for j, x := range hidden {
		slope := pull[0]*sharp.value[j] + pull[1]*near.value[j] + pull[2]*broad.value[j]
		back[j] = math.Float32frombits(math.Float32bits(slope) & positive(x))
		x = cutOff(x)
		sharp.gradient[j] += pull[0] * x
		near.gradient[j] += pull[1] * x
		broad.gradient[j] += pull[2] * x
	}
	common.add(&back)
	for t, level := range g.traits {
		n.touch(&n.guess[t][level]).add(&back)
	}
}

// touch returns a row's gradient, and lists the row for the next step.
func (n *network) touch(r *row) *vector {
	if !r.touched {
		r.touched, n.touched = true, append(n.touched, r)
	}
	return &r.gradient
}

func (r *row) step(rate float32) {
	var squares float32
	for _, g := range &r.gradient {
		squares += g * g
	}
	r.squares = keepSquares*r.squares + squares
	rate /= float32(math.Sqrt(float64(firstSquares + r.squares)))
	for j := range width {
		r.value[j] += rate * r.gradient[j]
	}
	r.gradient, r.touched = vector{}, false
}

func (v *vector) add(w *vector) {
	for j := 0; j < width; j += 4 {
		a, b := (*[4]float32)(v[j:]), (*[4]float32)(w[j:])
		a[0], a[1], a[2], a[3] = a[0]+b[0], a[1]+b[1], a[2]+b[2], a[3]+b[3]
	}
}

func resize[T any](s []T, n int) []T {
	if n > cap(s) {
		return make([]T, n, 2*n)
	}
	return s[:n]
}
