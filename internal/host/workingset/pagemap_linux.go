package workingset

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"runtime"
	"unsafe"

	"sublet/internal/host/proc"

	"golang.org/x/sys/unix"
)

// pageTable is where some pages of a process are.
type pageTable struct {
	// private pages are in memory and anonymous. shared ones are in memory, and
	// belong to a file or to shared memory.
	private, shared, swapped spans
}

func (t *pageTable) add(s span, present, swapped, shared bool) {
	switch {
	case present && shared:
		t.shared = t.shared.with(s)
	case present:
		t.private = t.private.with(s)
	case swapped:
		t.swapped = t.swapped.with(s)
	}
}

// pagemap reads a process's page tables. It stays bound to the address space
// that it was opened on, whatever becomes of the process id.
type pagemap struct {
	*host
	file *os.File
}

// openPagemap fails with exited unless the process is the one that started then.
func (h *host) openPagemap(pid int, started uint64) (*pagemap, error) {
	f, err := os.Open(proc.Of(pid).Path("pagemap"))
	// The start time is read second, so that it vouches for what was opened.
	if stat, statErr := proc.System.Stat(pid); statErr != nil || stat.Starttime != started || stat.State == "Z" {
		_ = f.Close()
		return nil, exited
	}
	return &pagemap{host: h, file: f}, err
}

func (m *pagemap) close() { _ = m.file.Close() }

// read returns the state of the pages in s. It may stop early once it has seen
// enough pages in memory, which saves crossing terabytes of reserved addresses.
func (m *pagemap) read(p *heartbeat, s span, enough int64) (pageTable, error) {
	if !m.plain {
		if t, err := m.scan(p, s); err == nil {
			return t, nil
		}
	}
	return m.readEntries(p, s, enough)
}

// readEntries reads one 64-bit entry for each page; see proc_pid_pagemap(5).
func (m *pagemap) readEntries(p *heartbeat, s span, enough int64) (t pageTable, err error) {
	const present, swapped, shared = 1 << 63, 1 << 62, 1 << 61
	buf := make([]byte, 8*min(s.pages(), 4096))
	for page := s.start; page < s.end && enough > 0; {
		if !p.beat() {
			return t, outOfTime
		}
		entries := buf[:min(int64(len(buf)), 8*(s.end-page))]
		if _, err := m.file.ReadAt(entries, 8*page); errors.Is(err, io.EOF) {
			return t, exited
		} else if err != nil {
			return t, err
		}
		for ; len(entries) > 0; entries, page = entries[8:], page+1 {
			e := binary.NativeEndian.Uint64(entries)
			t.add(span{page, page + 1}, e&present != 0, e&swapped != 0, e&shared != 0)
			enough -= int64(e >> 63)
		}
	}
	return t, nil
}

// scanRequest and scanRegion are pm_scan_arg and page_region of linux/fs.h.
type scanRequest struct {
	size, flags, start, end, walkEnd, regions, regionsLen, maxPages uint64
	inverted, required, anyOf, returned                             uint64
}

type scanRegion struct{ start, end, categories uint64 }

// scan uses PAGEMAP_SCAN, of Linux 6.7, which returns ranges and skips holes.
func (m *pagemap) scan(p *heartbeat, s span) (t pageTable, err error) {
	const (
		pagemapScan              = 0xc0606610
		shared, present, swapped = 1 << 2, 1 << 3, 1 << 4
	)
	regions := make([]scanRegion, min(s.pages(), 256))
	// The kernel gets the address as a number, so it must not move.
	var pin runtime.Pinner
	pin.Pin(&regions[0])
	defer pin.Unpin()
	size := uint64(m.pageSize)
	req := scanRequest{
		size: uint64(unsafe.Sizeof(scanRequest{})), start: uint64(s.start) * size, end: uint64(s.end) * size,
		regions: uint64(uintptr(unsafe.Pointer(&regions[0]))), regionsLen: uint64(len(regions)),
		anyOf: present | swapped, returned: present | swapped | shared,
	}
	for ; req.start < req.end; req.start = req.walkEnd {
		if !p.beat() {
			return t, outOfTime
		}
		n, _, errno := unix.Syscall(unix.SYS_IOCTL, m.file.Fd(), pagemapScan, uintptr(unsafe.Pointer(&req)))
		if errno != 0 {
			return t, errno
		}
		for _, r := range regions[:n] {
			t.add(span{int64(r.start / size), int64(r.end / size)},
				r.categories&present != 0, r.categories&swapped != 0, r.categories&shared != 0)
		}
	}
	return t, nil
}
