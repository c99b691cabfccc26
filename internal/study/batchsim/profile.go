package batchsim

// profile holds how many processors are expected to come free at each time. It
// is a treap whose nodes know the sum below them, so that a reservation costs
// little however many jobs are running.
type profile struct {
	root *release
	// spare is a list of nodes to use again, linked by left.
	spare *release
}

type release struct {
	at          int64
	procs, sum  int
	left, right *release
}

func (r *release) total() int {
	if r == nil {
		return 0
	}
	return r.sum
}

func (r *release) recount() *release {
	r.sum = r.left.total() + r.procs + r.right.total()
	return r
}

// priority scatters the times, which keeps the tree shallow.
func (r *release) priority() uint64 {
	h := uint64(r.at) * 0x9e3779b97f4a7c15
	return (h ^ h>>32) * 0xd6e8feb86659fd93
}

// add changes the processors that come free at a time. A negative number takes
// back what was added.
func (p *profile) add(at int64, procs int) { p.root = p.addBelow(p.root, at, procs) }

func (p *profile) addBelow(r *release, at int64, procs int) *release {
	switch {
	case r == nil:
		if r = p.spare; r == nil {
			r = new(release)
		}
		p.spare, *r = r.left, release{at: at, procs: procs}
	case at < r.at:
		r.left = p.addBelow(r.left, at, procs)
		if up := r.left; up != nil && up.priority() > r.priority() {
			r.left = up.right
			up.right, r = r.recount(), up
		}
	case at > r.at:
		r.right = p.addBelow(r.right, at, procs)
		if up := r.right; up != nil && up.priority() > r.priority() {
			r.right = up.left
			up.left, r = r.recount(), up
		}
	default:
		r.procs += procs
		if r.procs == 0 {
			rest := merge(r.left, r.right)
			r.left, p.spare = p.spare, r
			return rest
		}
	}
	return r.recount()
}

// merge returns one tree from two, of which the first has the earlier times.
func merge(a, b *release) *release {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	case a.priority() > b.priority():
		a.right = merge(a.right, b)
		return a.recount()
	}
	b.left = merge(a, b.left)
	return b.recount()
}

// reserve returns the first time by which need processors have come free, and
// how many more than that have. The profile must hold that many.
func (p *profile) reserve(need int) (shadow int64, extra int) {
	for r := p.root; ; {
		before := r.left.total()
		switch {
		case need <= before:
			r = r.left
		case need <= before+r.procs:
			return r.at, before + r.procs - need
		default:
			need, r = need-before-r.procs, r.right
		}
	}
}
