package workingset

import (
	"cmp"
	"context"
	"math/bits"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"sublet/internal/model/pqueue"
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

// Before puts what is cached first, and then the most recently used.
func (s step) Before(other step) bool {
	if s.cold != other.cold {
		return other.cold
	}
	// Finishing a listed folder before listing another keeps few names in memory.
	if (s.batch == nil) != (other.batch == nil) {
		return other.batch == nil
	}
	return s.used.After(other.used)
}

// walk is the part of a snapshot that covers kept files and trees.
type walk struct {
	*capture
	// gentle walks keep off the disk, but for coldLeft names.
	gentle   bool
	coldLeft int
	todo     pqueue.Queue[step]
	trees    []*tree
}

func (c *capture) takeKept(ctx context.Context, keep []string, gentle bool) {
	w := &walk{capture: c, gentle: gentle, coldLeft: coldAllowance}
	c.pool.runAll(ctx, len(keep), func(i int) job { return w.rootJob(keep[i]) })
	c.pool.run(ctx, w.next)
	for _, s := range w.todo {
		c.snapshot.skipped.add(outOfTime, 0, s.path)
	}
	for _, folder := range w.trees {
		p := part{kind: kindListing, folder: folder.path}
		if folder.bare > 0 && 4*folder.bare >= folder.names {
			p.kind = kindInodes
		}
		if folder.listed && !folder.cold {
			c.record(rank{tierFolders, w.age(folder.used)}, p)
		}
	}
}

// age is coarse, growing by one as the time since use grows fourfold, so that
// files used at about the same time stay together on their way from the disk.
func (w *walk) age(used time.Time) int {
	return bits.Len64(uint64(max(w.began.Sub(used), 0)/time.Minute)) / 2
}

func (w *walk) rankOf(f entry) rank { return rank{tierKept, w.age(f.used)} }

// rootJob looks at a path that the owner named. A symbolic link may lead
// anywhere, so the path counts as a remote mount of its own.
func (w *walk) rootJob(path string) job {
	return job{mount: mount{point: "kept " + path, remote: true}, drop: w.dropping(path), run: func(p *heartbeat) func() {
		resolved, err := resolve(path)
		if err != nil {
			return func() { w.snapshot.skipped.add(explain(err, notFound), 0, path) }
		}
		folder, name := filepath.Dir(resolved), filepath.Base(resolved)
		found := w.examine(p, folder, []target{{name: name}}, false)
		return func() {
			w.recordFiles(folder, found, true, w.rankOf)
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

func (w *walk) descend(parent string, folders []entry, cold bool) {
	for _, f := range folders {
		if !w.seen[f.id] {
			w.seen[f.id] = true
			folder := &tree{path: filepath.Join(parent, f.name), used: f.used, cold: cold}
			w.trees = append(w.trees, folder)
			w.todo.Push(step{tree: folder, cold: cold})
		}
	}
}

func (w *walk) next() (job, bool) {
	for len(w.todo) > 0 {
		s := w.todo.Pop()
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
			j.run = func(p *heartbeat) func() { return w.list(p, s.tree) }
		} else {
			j.run = func(p *heartbeat) func() { return w.examineBatch(p, s) }
		}
		return j, true
	}
	return job{}, false
}

func (w *walk) list(beat *heartbeat, folder *tree) (commit func()) {
	var names []string
	d, err := w.openFolder(folder.path)
	if err == nil {
		names, err = d.names(beat)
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
			w.todo.Push(step{tree: folder, batch: batch, cold: folder.cold})
		}
	}
}

func (w *walk) examineBatch(beat *heartbeat, s step) (commit func()) {
	var remote Skips
	targets := make([]target, 0, len(s.batch))
	for _, name := range s.batch {
		// Even to look at a mount point may hang, or wake an automounter.
		if path := join(s.path, name); isRemote(w.mounts[path]) {
			remote.add(elsewhere, 0, path)
		} else {
			targets = append(targets, target{name: name})
		}
	}
	found := w.examine(beat, s.path, targets, w.gentle && !s.cold)
	return func() {
		w.snapshot.skipped.Merge(remote...)
		w.recordFiles(s.path, found, false, w.rankOf)
		w.descend(s.path, found.folders, s.cold)
		if !s.cold {
			s.bare += found.bare
		}
		if len(found.cold) > 0 {
			w.todo.Push(step{tree: s.tree, batch: found.cold, cold: true})
		}
	}
}
