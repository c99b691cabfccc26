package jobtime

import (
	"math"
	"math/rand/v2"
	"slices"
)

// width is the number of the network's hidden units. Twice as many gain less than
// 0.002 in accuracy.
const width = 16

type vector [width]float32

// row is a row of a weight matrix. It is trained by AdaGrad, with one learning rate
// for the whole row.
type row struct {
	value, gradient vector
	squares         float32
	touched         bool
}

// network gives each kernel of each candidate its share of the distribution. Its
// hidden layer is the sum of a row for each feature, through a ReLU.
type network struct {
	candidate [candidateFeatures][levels]row
	job       [jobFeatures][levels]row
	output    [kernels]row

	// hidden, shares and scoreGradients are of the example of the last forward pass.
	hidden         []vector
	shares         []weights
	scoreGradients []weights

	touched []*row
	rng     *rand.Rand
}

const (
	featureRate, outputRate = 0.13, 0.05
	// initialSquares damps a row's first steps. squaresDecay keeps the learning rate
	// from falling to zero in a long log.
	initialSquares, squaresDecay = 0.1, 0.9999
	// densityFloor is added to the density at a run time, so that a run far from every
	// candidate has a small gradient.
	densityFloor = 0.1
	// minGradient is the size below which only a sample of gradients is backpropagated.
	minGradient = 0.05
)

// newNetwork returns a network that gives each candidate about its prior weight.
// The noise only makes the hidden units differ, so its seed is fixed.
func newNetwork() *network {
	noise := rand.New(rand.NewPCG(1, 2))
	n := &network{rng: noise}
	for t := range n.candidate {
		for j := range width {
			common := noise.NormFloat64() * 0.02
			for l := range levels {
				n.candidate[t][l].value[j] = float32(common + noise.NormFloat64()*0.03)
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

// forward returns the shares of an example's candidates. They last until the next call.
func (n *network) forward(l *example) []weights {
	common := l.bias.value
	for t, level := range l.features {
		common.add(&n.job[t][level].value)
	}
	n.hidden, n.shares = resize(n.hidden, len(l.candidates)), resize(n.shares, len(l.candidates))
	total := 0.0
	for i := range l.candidates {
		for k, score := range n.score(&l.candidates[i], &common, &n.hidden[i]) {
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

// score fills in a candidate's hidden layer, and returns the logs of its weights.
// Most of the time goes here, so the rows are added eight at a time.
func (n *network) score(g *candidate, common, hidden *vector) [kernels]float32 {
	*hidden = *common
	at := func(t int) *vector { return &n.candidate[t][g.features[t]%levels].value }
	for t := 0; t < candidateFeatures; t += 8 {
		a, b, c, d, e, f, g, h := at(t), at(t+1), at(t+2), at(t+3), at(t+4), at(t+5), at(t+6), at(t+7)
		for j := range width {
			hidden[j] += (a[j] + b[j]) + (c[j] + d[j]) + ((e[j] + f[j]) + (g[j] + h[j]))
		}
	}
	sharp, near, broad := g.prior, g.prior, g.prior-1
	for j, x := range hidden {
		x = relu(x)
		sharp += x * n.output[0].value[j]
		near += x * n.output[1].value[j]
		broad += x * n.output[2].value[j]
	}
	return [kernels]float32{sharp, near, broad}
}

// relu is max(x, 0) with no branch, since a processor could not predict one.
func relu(x float32) float32 { return math.Float32frombits(math.Float32bits(x) & positive(x)) }

// positive is all ones unless x has a minus sign, and else zero.
func positive(x float32) uint32 { return math.Float32bits(x)>>31 - 1 }

// learn takes one step towards making a job's actual log time likelier.
func (n *network) learn(l *example, actual float64) {
	var common vector
	for i, gradient := range n.gradients(l, actual) {
		// Dropping the small gradients, which are nearly all negative, would make the
		// scores drift. A sample that is scaled up has the right mean.
		size := math.Abs(gradient[0]) + math.Abs(gradient[1]) + math.Abs(gradient[2])
		if size >= minGradient || n.rng.Float64()*minGradient < size {
			scale := max(1, minGradient/size)
			scaled := [kernels]float32{float32(scale * gradient[0]), float32(scale * gradient[1]), float32(scale * gradient[2])}
			n.backpropagate(&l.candidates[i], &n.hidden[i], scaled, &common)
		}
	}
	for t, level := range l.features {
		n.touch(&n.job[t][level]).add(&common)
	}
	n.touch(l.bias).add(&common)
	for _, r := range n.touched {
		r.step(featureRate)
	}
	n.touched = n.touched[:0]
	for k := range n.output {
		n.output[k].step(outputRate)
	}
}

// gradients returns the derivative of log(density at actual + densityFloor) by each score.
func (n *network) gradients(l *example, actual float64) []weights {
	// Beyond this many of its own widths, a kernel adds nothing.
	const reach = 30
	shares := n.forward(l)
	n.scoreGradients = resize(n.scoreGradients, len(shares))
	clear(n.scoreGradients)
	density := 0.0
	for i := range shares {
		distance := math.Abs(actual - l.candidates[i].at)
		for k, rate := range rates {
			if rate*distance < reach {
				n.scoreGradients[i][k] = shares[i][k] * rate * math.Exp(-rate*distance)
				density += n.scoreGradients[i][k]
			}
		}
	}
	for i := range shares {
		for k, share := range shares[i] {
			n.scoreGradients[i][k] = (n.scoreGradients[i][k] - share*density) / (density + densityFloor)
		}
	}
	return n.scoreGradients
}

// backpropagate passes the gradient of a candidate's scores back to the rows that made them.
func (n *network) backpropagate(g *candidate, hidden *vector, gradient [kernels]float32, common *vector) {
	var back vector
	sharp, near, broad := &n.output[0], &n.output[1], &n.output[2]
	for j, x := range hidden {
		slope := gradient[0]*sharp.value[j] + gradient[1]*near.value[j] + gradient[2]*broad.value[j]
		back[j] = math.Float32frombits(math.Float32bits(slope) & positive(x))
		x = relu(x)
		sharp.gradient[j] += gradient[0] * x
		near.gradient[j] += gradient[1] * x
		broad.gradient[j] += gradient[2] * x
	}
	common.add(&back)
	for t, level := range g.features {
		n.touch(&n.candidate[t][level]).add(&back)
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
	r.squares = squaresDecay*r.squares + squares
	rate /= float32(math.Sqrt(float64(initialSquares + r.squares)))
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

func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }
