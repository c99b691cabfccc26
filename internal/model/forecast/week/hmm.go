package week

import (
	"math"
	"math/rand/v2"
	"slices"

	"sublet/internal/model/regress"
)

const (
	// hmmStates is the published number of hidden states.
	hmmStates = 10
	// Fitting stops after hmmRounds, or once a round gains less than hmmGain
	// in log-likelihood.
	hmmRounds = 20
	hmmGain   = 0.05
	// hmmFloor is added to every count, so that nothing becomes impossible.
	hmmFloor = 1e-9
)

// states holds a number for each hidden state.
type states [hmmStates]float64

// normalise scales the numbers to a sum of 1, and returns the sum they had.
func (s *states) normalise() float64 {
	var sum float64
	for _, x := range s {
		sum += x
	}
	scale := 1 / sum
	for i := range s {
		s[i] *= scale
	}
	return sum
}

func (s *states) dot(o *states) float64 {
	// Written out, the products do not wait for each other's sums.
	return (s[0]*o[0] + s[1]*o[1] + s[2]*o[2]) + (s[3]*o[3] + s[4]*o[4] + s[5]*o[5]) +
		(s[6]*o[6] + s[7]*o[7]) + (s[8]*o[8] + s[9]*o[9])
}

// hmm is a hidden Markov model over the symbols 0 (idle) and 1 (busy).
type hmm struct {
	first states
	// move[i][j] is the chance that state j follows state i.
	move [hmmStates]states
	// emit[s][i] is the chance of symbol s in state i.
	emit [2]states
}

// forecastSymbols fits a model to past, and returns its most probable n
// further symbols.
func forecastSymbols(past []uint8, n int) []uint8 {
	if !slices.Contains(past, 1) {
		return make([]uint8, n)
	}
	m, belief := newHMM(), make([]states, len(past))
	before := math.Inf(-1)
	for range hmmRounds {
		likelihood := m.filter(past, belief)
		if likelihood-before < hmmGain {
			break
		}
		before = likelihood
		m.refit(past, belief)
	}
	m.filter(past, belief)
	return m.continuation(belief[len(past)-1], n)
}

// newHMM returns the model from which fitting starts, which the paper leaves
// open. Its states lean toward a ring, half of it busy, and a fixed draw tells
// them apart.
func newHMM() *hmm {
	m, draw := &hmm{}, rand.New(rand.NewPCG(1, 1))
	for i := range hmmStates {
		m.first[i] = 1.0 / hmmStates
		for j := range hmmStates {
			m.move[i][j] = 0.1 * draw.Float64()
		}
		m.move[i][i]++
		m.move[i][(i+1)%hmmStates]++
		m.move[i].normalise()
		m.emit[1][i] = 0.05 + 0.2*draw.Float64() + 0.7*float64(2*i/hmmStates)
		m.emit[0][i] = 1 - m.emit[1][i]
	}
	return m
}

// filter is the forward pass. It fills belief with the chance of each state
// given the symbols so far, and returns the log-likelihood of them all.
func (m *hmm) filter(symbols []uint8, belief []states) float64 {
	var into [hmmStates]states
	for i := range hmmStates {
		for j := range hmmStates {
			into[j][i] = m.move[i][j]
		}
	}
	var likelihood float64
	for t, s := range symbols {
		now, emit := &belief[t], &m.emit[s]
		for j := range now {
			if t == 0 {
				now[j] = m.first[j] * emit[j]
			} else {
				now[j] = belief[t-1].dot(&into[j]) * emit[j]
			}
		}
		likelihood += math.Log(now.normalise())
	}
	return likelihood
}

// refit is the backward pass and the update of one Baum-Welch round. It takes
// the belief that filter left.
func (m *hmm) refit(symbols []uint8, belief []states) {
	var counts hmm
	// rest is in proportion to the chance of the later symbols, in each state,
	// and next is the same for one step on, with that step's symbol.
	var rest, next states
	for t, s := range slices.Backward(symbols) {
		for i := range rest {
			rest[i] = 1
			if t < len(symbols)-1 {
				rest[i] = m.move[i].dot(&next)
			}
		}
		scale := 1 / belief[t].dot(&rest)
		for i := range rest {
			share, row := belief[t][i]*scale, &counts.move[i]
			for j := range row {
				row[j] += share * next[j]
			}
			counts.first[i] = share * rest[i]
			counts.emit[s][i] += counts.first[i]
		}
		for i := range next {
			next[i] = rest[i] * scale * m.emit[s][i]
		}
	}
	for i := range hmmStates {
		m.first[i] = counts.first[i] + hmmFloor
		for j := range hmmStates {
			m.move[i][j] = m.move[i][j]*counts.move[i][j] + hmmFloor
		}
		m.move[i].normalise()
		idle, busy := counts.emit[0][i]+hmmFloor, counts.emit[1][i]+hmmFloor
		m.emit[0][i], m.emit[1][i] = idle/(idle+busy), busy/(idle+busy)
	}
	m.first.normalise()
}

// continuation is Viterbi's algorithm with the symbols left free. It returns those of
// the most probable n steps from a state that is believed to be as in last.
func (m *hmm) continuation(last states, n int) []uint8 {
	best, from := last, make([][hmmStates]uint8, n)
	for t := range n {
		var next states
		for j := range next {
			for i := range best {
				if p := best[i] * m.move[i][j]; p > next[j] {
					next[j], from[t][j] = p, uint8(i)
				}
			}
			next[j] *= max(m.emit[0][j], m.emit[1][j])
		}
		next.normalise()
		best = next
	}
	symbols, state := make([]uint8, n), slices.Index(best[:], slices.Max(best[:]))
	for t := n - 1; t >= 0; t-- {
		symbols[t] = uint8(regress.Indicator(m.emit[1][state] > m.emit[0][state]))
		state = int(from[t][state])
	}
	return symbols
}
