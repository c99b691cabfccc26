package workingset

import (
	"cmp"
	"container/heap"
	"context"
	"math/bits"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"
)

// coldAllowance is how many names a walk with a budget may look up on the
// disk. A file whose name is not cached seldom has pages that are.
const coldAllowance = 4096

// tree is a folder that the walk has reached.
type tree struct {
	path string
	used time.Time
	// cold marks a folder that was found only by going to the disk.
	cold   bool
	listed bool
	// names and bare count its entries, and those with an inode but no pages.
	names, bare int
}

// step is a folder to list or, with names, some of its entries to examine.
type step struct {
	*tree
	batch []string
	cold  bool
}

// steps is a heap: what is cached first, and then the most recently used.
type steps []step

func (s steps) Len() int      { return len(s) }
func (s steps) Swap(i, j int) { s[i], s[j] = s[j], s[i] }
func (s *steps) Push(x any)   { *s = append(*s, x.(step)) }

func (s steps) Less(i, j int) bool {
	if s[i].cold != s[j].cold {
		return s[j].cold
	}
	// Finishing a listed folder before listing another keeps few names in memory.
	if (s[i].batch == nil) != (s[j].batch == nil) {
		return s[j].batch == nil
	}
	return s[i].used.After(s[j].used)
}

func (s *steps) Pop() any {
	last := len(*s) - 1
	top := (*s)[last]
	(*s)[last], *s = step{}, (*s)[:last]
	return top
}

// walk is the part of a snapshot that covers kept files and trees.
type walk struct {
	*taking
	// gentle walks keep off the disk, but for coldLeft names.
	gentle   bool
	coldLeft int
	todo     steps
	trees    []*tree
}

func (t *taking) takeKept(ctx context.Context, keep []string, gentle bool) {
	w := &walk{taking: t, gentle: gentle, coldLeft: coldAllowance}
	t.crew.runAll(ctx, len(keep), func(i int) job { return w.rootJob(keep[i]) })
	t.crew.run(ctx, w.next)
	for _, s := range w.todo {
		t.snapshot.skipped.add(outOfTime, 0, s.path)
	}
	for _, folder := range w.trees {
		p := part{kind: kindListing, folder: folder.path}
		if folder.bare > 0 && 4*folder.bare >= folder.names {
			p.kind = kindInodes
		}
		if folder.listed && !folder.cold {
			t.record(rank{tierFolders, w.age(folder.used)}, p)
		}
	}
}

// age is coarse, growing by one as the time since use grows fourfold, so that
// files used at about the same time stay together on their way from the disk.
func (w *walk) age(used time.Time) int {
	return bits.Len64(uint64(max(w.began.Sub(used), 0)/time.Minute)) / 2
}

func (w *walk) rankOf(f sighting) rank { return rank{tierKept, w.age(f.used)} }

// rootJob looks at a path that the owner named. A symbolic link may lead
// anywhere, so the path counts as a remote mount of its own.
func (w *walk) rootJob(path string) job {
	return job{mount: mount{point: "kept " + path, remote: true}, drop: w.dropping(path), run: func(p *pulse) func() {
		resolved, err := resolve(path)
		if err != nil {
			return func() { w.snapshot.skipped.add(explain(err, notFound), 0, path) }
		}
		folder, name := filepath.Dir(resolved), filepath.Base(resolved)
		found := w.examine(p, folder, []target{{name: name}}, false)
		return func() {
			w.snapshot.skipped.merge(found.skipped...)
			w.recordFiles(folder, found.files, true, w.rankOf)
			w.descend(folder, found.folders, false)
		}
	}}
}

// resolve returns the real path of an ordinary file or folder.
func resolve(path string) (string, error) {
	n, err := lookupPath(path)
	if err != nil {
		return "", err
	}
	defer n.close()
	if !n.isFile() && !n.isFolder() {
		return "", notRegular
	}
	return os.Readlink("/proc/self/fd/" + strconv.Itoa(n.fd))
}

func (w *walk) descend(parent string, folders []sighting, cold bool) {
	for _, f := range folders {
		if !w.seen[f.id] {
			w.seen[f.id] = true
			folder := &tree{path: filepath.Join(parent, f.name), used: f.used, cold: cold}
			w.trees = append(w.trees, folder)
			heap.Push(&w.todo, step{tree: folder, cold: cold})
		}
	}
}

func (w *walk) next() (job, bool) {
	for len(w.todo) > 0 {
		s := heap.Pop(&w.todo).(step)
		if s.cold && w.coldLeft <= 0 {
			w.snapshot.skipped.add(unused, 0, s.path)
			continue
		}
		if s.cold {
			// Listing a folder costs a seek, as much as many inodes that lie together.
			const listingCost = 16
			w.coldLeft -= cmp.Or(len(s.batch), listingCost)
		}
		j := job{mount: w.mountOf(s.path), drop: w.dropping(s.path)}
		if s.batch == nil {
			j.run = func(p *pulse) func() { return w.list(p, s.tree) }
		} else {
			j.run = func(p *pulse) func() { return w.visit(p, s) }
		}
		return j, true
	}
	return job{}, false
}

func (w *walk) list(p *pulse, folder *tree) (commit func()) {
	var names []string
	d, err := w.openFolder(folder.path)
	if err == nil {
		names, err = d.names(p)
		d.close()
	}
	if err != nil {
		return func() { w.snapshot.skipped.add(explain(err, deleted), 0, folder.path) }
	}
	// Names in order compress well, and are often in the order of the disk.
	slices.Sort(names)
	return func() {
		folder.listed, folder.names = true, len(names)
		for batch := range slices.Chunk(names, maxPartFiles) {
			heap.Push(&w.todo, step{tree: folder, batch: batch, cold: folder.cold})
		}
	}
}

func (w *walk) visit(p *pulse, s step) (commit func()) {
	var remote skips
	targets := make([]target, 0, len(s.batch))
	for _, name := range s.batch {
		// Even to look at a mount point may hang, or wake an automounter.
		if path := join(s.path, name); isRemote(w.mounts[path]) {
			remote.add(elsewhere, 0, path)
		} else {
			targets = append(targets, target{name: name})
		}
	}
	found := w.examine(p, s.path, targets, w.gentle && !s.cold)
	return func() {
		w.snapshot.skipped.merge(append(remote, found.skipped...)...)
		w.recordFiles(s.path, found.files, false, w.rankOf)
		w.descend(s.path, found.folders, s.cold)
		if !s.cold {
			s.bare += found.bare
		}
		if len(found.cold) > 0 {
			heap.Push(&w.todo, step{tree: s.tree, batch: found.cold, cold: true})
		}
	}
}
