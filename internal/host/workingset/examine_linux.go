package workingset

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"
)

// entry is a file with pages in memory, or a folder.
type entry struct {
	file
	id    fileID
	links uint32
	used  time.Time
}

// findings is what was learned of some names in one folder.
type findings struct {
	files, folders []entry
	// cold names were not looked at, because they are not cached.
	cold []string
	// bare counts the names that had an inode and no pages.
	bare    int
	skipped skips
}

// examine looks at names in one folder. With cachedOnly it reads nothing from
// the disk.
func (h *host) examine(p *heartbeat, path string, targets []target, cachedOnly bool) (found findings) {
	d, err := h.openFolder(path)
	if err != nil {
		found.skipped.add(explain(err, deleted), 0, path)
		return found
	}
	defer d.close()
	lookup := d.lookup
	if cachedOnly {
		lookup = d.lookupCached
	}
	for _, t := range targets {
		if !p.beat() {
			break
		}
		n, err := lookup(t.name)
		if err == nil {
			err = found.add(h, p, n, t)
			n.close()
		} else if errors.Is(err, unix.EAGAIN) {
			found.cold = append(found.cold, t.name)
			continue
		}
		// A file that has just gone has nothing in memory to miss.
		if err != nil && !errors.Is(err, unix.ENOENT) {
			found.skipped.add(explain(err, deleted), 0, join(path, t.name))
		}
	}
	return found
}

func (found *findings) add(h *host, p *heartbeat, n node, t target) error {
	s := entry{file: file{name: t.name, inode: n.id.inode, birth: n.birth}, id: n.id, links: n.links, used: n.used}
	if n.isFolder() {
		found.folders = append(found.folders, s)
		return nil
	}
	if n.isFile() && n.size > 0 {
		f, err := h.open(n)
		if err != nil {
			return err
		}
		defer f.close()
		s.want, err = f.cached(p, span{0, f.pages})
		if errors.Is(err, hidden) && len(t.mapped) > 0 {
			s.want = t.mapped.intersect(spans{{0, f.pages}})
		} else if err != nil {
			return err
		}
	}
	if len(s.want) == 0 {
		found.bare++
	} else {
		found.files = append(found.files, s)
	}
	return nil
}
