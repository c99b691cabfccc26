package workingset

import (
	"fmt"
	"path/filepath"
	"unsafe"

	"golang.org/x/sys/unix"
)

// windowPages is how much of a file is mapped at a time to ask what is cached.
const windowPages = 1 << 16

// openFile is an ordinary file, open for reading. Its pages are never touched
// through a mapping, since a fault on a dead mount would stop the whole runtime.
type openFile struct {
	*host
	fd    int
	pages int64
	fs    fileSystem
	mine  bool
}

func (h *host) open(n node) (*openFile, error) {
	if !n.isFile() {
		return nil, notRegular
	}
	fd, err := h.reopen(n)
	if err != nil {
		return nil, err
	}
	pages := min(n.size/h.pageSize+min(n.size%h.pageSize, 1), maxPage)
	return &openFile{host: h, fd: fd, pages: pages, fs: n.fs, mine: n.uid == h.uid}, nil
}

func (f *openFile) close() { _ = unix.Close(f.fd) }

// cached returns the pages within s that are in memory, or the error hidden.
func (f *openFile) cached(p *heartbeat, s span) (found spans, err error) {
	s.end = min(s.end, f.pages)
	if s.pages() <= 0 {
		return nil, nil
	}
	if !p.beat() {
		return nil, outOfTime
	}
	// One cachestat settles a range that is wholly in or out of memory.
	if n, ok := f.count(s); ok && n == 0 {
		return nil, nil
	} else if ok && n == s.pages() {
		return spans{s}, nil
	}
	if s.pages() > windowPages {
		middle := s.start + s.pages()/2
		low, err := f.cached(p, span{s.start, middle})
		if err != nil {
			return nil, err
		}
		high, err := f.cached(p, span{middle, s.end})
		for _, one := range high {
			low = low.with(one)
		}
		return low, err
	}
	if found, err = f.mincore(s); err == nil && found.pages() == s.pages() && f.isHidden() {
		return nil, hidden
	}
	return found, err
}

// count asks cachestat, of Linux 6.5, how many of the pages are cached.
func (f *openFile) count(s span) (n int64, ok bool) {
	if f.plain || !f.fs.direct {
		return 0, false
	}
	var stat unix.Cachestat_t
	within := unix.CachestatRange{Off: uint64(s.start * f.pageSize), Len: uint64(s.pages() * f.pageSize)}
	err := unix.Cachestat(uint(f.fd), &within, &stat, 0)
	return int64(stat.Cache), err == nil
}

// isHidden reports whether mincore calls every page cached, as it has done
// since Linux 5.2 for a file that the caller neither owns nor may write. The
// test is a page far past the end of the file, which cannot be cached.
func (f *openFile) isHidden() bool {
	if f.mine {
		return false
	}
	beyond := f.pages + windowPages
	found, err := f.mincore(span{beyond, beyond + 1})
	return err != nil || len(found) > 0
}

func (f *openFile) mapPages(s span) ([]byte, error) {
	return unix.Mmap(f.fd, s.start*f.pageSize, int(s.pages()*f.pageSize), unix.PROT_READ, unix.MAP_SHARED)
}

func (f *openFile) mincore(s span) (found spans, err error) {
	mapped, err := f.mapPages(s)
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Munmap(mapped) }()
	in := make([]byte, s.pages())
	_, _, errno := unix.Syscall(unix.SYS_MINCORE,
		uintptr(unsafe.Pointer(&mapped[0])), uintptr(len(mapped)), uintptr(unsafe.Pointer(&in[0])))
	if errno != 0 {
		return nil, errno
	}
	for i, state := range in {
		page := s.start + int64(i)
		if state&1 != 0 {
			found = found.with(span{page, page + 1})
		}
	}
	return found, nil
}

// Resident returns how many of a file's bytes are in memory, and its size. It
// fails where the kernel does not tell this user.
func Resident(path string) (resident, total int64, err error) {
	err = withFile(path, func(f *openFile, size int64) error {
		found, err := f.cached(new(heartbeat), span{0, f.pages})
		for _, s := range found {
			resident += min(s.end*f.pageSize, size) - s.start*f.pageSize
		}
		total = size
		return err
	})
	return resident, total, err
}

// Evict drops one file's pages from memory, after writing out those that have
// changed. Pages that a process maps stay, and so does a file on tmpfs: check
// with Resident.
func Evict(path string) error {
	return withFile(path, func(f *openFile, _ int64) error {
		// A read-only file system refuses this, and has nothing to write.
		_ = unix.Fdatasync(f.fd)
		return unix.Fadvise(f.fd, 0, 0, unix.FADV_DONTNEED)
	})
}

func withFile(path string, use func(f *openFile, size int64) error) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s: %w", filepath.Clean(path), err)
		}
	}()
	h, err := newFileHost()
	if err != nil {
		return err
	}
	defer h.ownFiles.Close()
	n, err := lookupPath(path)
	if err != nil {
		return err
	}
	defer n.close()
	f, err := h.open(n)
	if err != nil {
		return err
	}
	defer f.close()
	return use(f, n.size)
}
