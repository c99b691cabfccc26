package placement

import (
	"math"
	"slices"

	"sublet/internal/model/regress"
)

const (
	// Rooms are watched in groups of groupSize machines, for blocks of blockHours.
	groupSize, blockHours = 8, 4
	// usualIndependence is that of a room of which nothing is known.
	usualIndependence = 0.85
	// roomsIndependence is that of different rooms, which share their holidays.
	roomsIndependence = 0.97
	leastIndependence = 0.05
)

// together returns the chance that all the machines stay free. It joins their
// own chances by a nested Gumbel copula: n like machines of independence a are
// as hard to keep free as n^a that have nothing to do with each other. The
// result lies between the product of the chances and the least of them.
func together(chosen []rated) float64 {
	var (
		rooms   []*Room
		hazards = map[*Room][]float64{}
	)
	for _, r := range chosen {
		if r.chance == 0 {
			return 0
		}
		if hazards[r.Room] == nil {
			rooms = append(rooms, r.Room)
		}
		hazards[r.Room] = append(hazards[r.Room], -math.Log(r.chance))
	}
	joined := make([]float64, len(rooms))
	for i, room := range rooms {
		joined[i] = join(hazards[room], room.independence)
	}
	return math.Exp(-join(joined, roomsIndependence))
}

// join returns the (1/independence)-norm of the hazards.
func join(hazards []float64, independence float64) float64 {
	if len(hazards) == 0 || slices.Max(hazards) <= 0 {
		return 0
	}
	most, sum := slices.Max(hazards), 0.0
	for _, h := range hazards {
		sum += math.Pow(h/most, 1/independence)
	}
	return most * math.Pow(sum, independence)
}

// dependence measures how far a room's machines fill together. It counts the first
// return of each block to a single machine, and the first to any of a group,
// each against the returns that were expected until then. If machines are
// independent the two ratios are equal. If n always fill at once, the group's
// is n times less.
type dependence struct {
	single, group regress.Tally
	// size sums the logarithm of the groups' effective sizes, by their weight in group.
	size float64
	// members are the machines that were idle when the block began, in groups.
	members []member
}

type member struct {
	machine int
	// taken says that the machine has had a return in this block, and broken that its group has.
	taken, broken bool
}

func (d *dependence) add(hour int, machines []machineState) {
	for group := range slices.Chunk(d.members, groupSize) {
		d.addGroup(group, machines)
	}
	if (hour+1)%blockHours != 0 {
		return
	}
	d.members = d.members[:0]
	for i := range machines {
		if s := &machines[i].last; s.exposed > 0 && s.present == 0 {
			d.members = append(d.members, member{machine: i})
		}
	}
}

func (d *dependence) addGroup(group []member, machines []machineState) {
	first, rates, squares := 1.0, 0.0, 0.0
	for i := range group {
		if m, state := &group[i], &machines[group[i].machine]; !m.taken && state.last.exposed+state.last.returns > 0 {
			m.taken = state.last.returns > 0
			d.single.Add(1, min(1, state.last.returns), state.rate*state.last.first)
			first, rates, squares = min(first, state.last.first), rates+state.rate, squares+state.rate*state.rate
		}
	}
	if group[0].broken || rates == 0 {
		return
	}
	if group[0].broken = first < 1; group[0].broken {
		d.group.Count++
	}
	d.group.Base += rates * first
	d.size += rates * first * math.Log(rates*rates/squares)
}

// independence returns the exponent of the room's copula, from 0 to 1.
func (d *dependence) independence() float64 {
	// The usual value weighs as much as this many first returns to groups of three.
	const priorStrength = 10
	size := d.size / (d.group.Base + 1e-9)
	weight := d.group.Count * size * size
	if weight < 1e-6 {
		return usualIndependence
	}
	measured := 1 + math.Log(d.group.Rate(1, 1)/d.single.Rate(1, 1))/size
	shrunk := (weight*measured + priorStrength*usualIndependence) / (weight + priorStrength)
	// The state features explain a part of a mild dependence, and that part is already
	// in each machine's own chance.
	strength := math.Pow(min(max(1-shrunk, 0), 1), 1.5)
	return min(max(1-strength, leastIndependence), roomsIndependence)
}
