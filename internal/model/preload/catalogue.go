package preload

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"sort"
	"time"
)

// image is all that a planner knows of one image.
type image struct {
	// id counts the images in the order in which they became known.
	id       int
	name     string
	loadTime time.Duration
	listed   bool
	// spare counts its copies, ready or loading, on free machines that are not
	// set aside, and held those that users have. Both are of the latest survey.
	spare, held int
}

// catalogue is every image that a planner has heard of.
type catalogue struct {
	byName map[string]*image
	// listed are those that may be preloaded.
	listed []*image
	// loadTime is the mean over the listed images, and longestLoad the most of any.
	loadTime, longestLoad time.Duration
	// popular counts all requests so far.
	popular ranking
	random  *rand.Rand
}

func (c *catalogue) set(images []Image) {
	for _, old := range c.listed {
		old.listed = false
	}
	// Neither the caller's order nor the alphabet may favour an image: both often
	// follow first use, which for a replayed log lies in the future.
	images = slices.SortedFunc(slices.Values(images), func(a, b Image) int { return cmp.Compare(a.Name, b.Name) })
	c.random.Shuffle(len(images), func(i, j int) { images[i], images[j] = images[j], images[i] })
	c.listed = nil
	var total float64
	for _, entry := range images {
		if known := c.find(entry.Name); !known.listed {
			known.listed, known.loadTime = true, max(0, entry.LoadTime)
			c.listed = append(c.listed, known)
			c.longestLoad = max(c.longestLoad, known.loadTime)
			total += float64(known.loadTime)
		}
	}
	c.loadTime = time.Duration(total / float64(max(1, len(c.listed))))
}

// find returns the image with this name, which is new and unlisted if need be.
func (c *catalogue) find(name string) *image {
	known := c.byName[name]
	if known == nil {
		known = &image{id: len(c.byName), name: name, loadTime: c.loadTime}
		c.byName[name] = known
		c.popular.add(known)
	}
	return known
}

// ranking keeps images in falling order of a count that moves in steps of one.
type ranking struct {
	order []*image
	// place and counts are by image id. A place counts from 1; 0 is not ranked.
	place, counts []int
}

func (r *ranking) add(of *image) {
	for len(r.place) <= of.id {
		r.place, r.counts = append(r.place, 0), append(r.counts, 0)
	}
	if r.place[of.id] == 0 {
		r.order = append(r.order, of)
		r.place[of.id] = len(r.order)
	}
}

func (r *ranking) count(of *image) int {
	if of.id >= len(r.counts) {
		return 0
	}
	return r.counts[of.id]
}

func (r *ranking) raise(of *image) {
	r.add(of)
	r.swap(of, r.firstBelow(r.counts[of.id]+1))
	r.counts[of.id]++
}

func (r *ranking) lower(of *image) {
	r.swap(of, r.firstBelow(r.counts[of.id])-1)
	r.counts[of.id]--
}

func (r *ranking) firstBelow(count int) int {
	return sort.Search(len(r.order), func(i int) bool { return r.counts[r.order[i].id] < count })
}

func (r *ranking) swap(of *image, to int) {
	other, from := r.order[to], r.place[of.id]-1
	r.order[from], r.order[to] = other, of
	r.place[other.id], r.place[of.id] = from+1, to+1
}
