package workingset

import (
	"errors"
	"runtime"

	"golang.org/x/sys/unix"
)

// blockBytes is the size of a huge page where pages are 4 KiB.
const blockBytes = 2 << 20

// readBlocks reads the whole, aligned blocks within s as one huge page each,
// which takes a tenth of the processor time that advice does. It returns the
// pages that are then in memory, and none where the kernel cannot do this.
func (f *openFile) readBlocks(p *heartbeat, s span) spans {
	block := blockBytes / f.pageSize
	s = span{(s.start + block - 1) / block * block, s.end / block * block}
	// A fault may wait with the address space locked, so only local disks qualify.
	if s.pages() <= 0 || f.plain || !f.fs.direct || f.fs.inMemory || f.pageSize != 4096 {
		return nil
	}
	// After 100 faults on one open file, the kernel stops reading ahead for it.
	fresh, err := f.reopen(node{fd: f.fd})
	if err != nil {
		return nil
	}
	defer unix.Close(fresh)
	mapped, err := unix.Mmap(fresh, s.start*f.pageSize, int(s.pages()*f.pageSize), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil
	}
	defer func() { _ = unix.Munmap(mapped) }()
	// The first advice makes a fault read its block, and the second no more.
	if unix.Madvise(mapped, unix.MADV_HUGEPAGE) != nil || unix.Madvise(mapped, unix.MADV_RANDOM) != nil {
		return nil
	}
	for at := int64(0); at < int64(len(mapped)); at += blockBytes {
		if !p.beat() || unix.Madvise(mapped[at:at+f.pageSize], unix.MADV_POPULATE_READ) != nil {
			return nil
		}
	}
	if n, ok := f.count(s); !ok || n < s.pages() || f.await(s) != nil {
		return nil
	}
	return spans{s}
}

// advise starts reading pages, and does not wait. A failure costs only speed.
func (f *openFile) advise(s span) {
	if !f.fs.inMemory {
		_ = unix.Fadvise(f.fd, s.start*f.pageSize, s.pages()*f.pageSize, unix.FADV_WILLNEED)
	} else if mapped, err := f.mapPages(s); err == nil {
		// tmpfs ignores fadvise, but takes this as a request to read from swap.
		_ = unix.Madvise(mapped, unix.MADV_WILLNEED)
		_ = unix.Munmap(mapped)
	}
}

// await returns when the pages are in memory, reading any that advice missed.
// Sending them to /dev/null copies nothing, so their contents never come here.
func (f *openFile) await(s span) error {
	defer runtime.KeepAlive(f.sink)
	for offset, end := s.start*f.pageSize, s.end*f.pageSize; offset < end; {
		n, err := retry(func() (int, error) { return unix.Sendfile(int(f.sink.Fd()), f.fd, &offset, int(end-offset)) })
		switch {
		case errors.Is(err, unix.EINVAL):
			return f.awaitByReading(span{offset / f.pageSize, s.end})
		case err != nil:
			return err
		case offset > end-f.pageSize:
			return nil
		case n == 0:
			return truncated
		}
	}
	return nil
}

// awaitByReading is await for a file system that cannot splice.
func (f *openFile) awaitByReading(s span) error {
	var one [1]byte
	for page := s.start; page < s.end; page++ {
		if n, err := retry(func() (int, error) { return unix.Pread(f.fd, one[:], page*f.pageSize) }); err != nil {
			return err
		} else if n == 0 {
			return truncated
		}
	}
	return nil
}
