package workingset

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

// touchPages is how many pages are read with one call, which takes at most 1024.
const touchPages = 256

// locate returns which wanted pages are in the process's page tables, and which
// are not but could be brought back. The process has freed the rest.
func (m *pagemap) locate(p *heartbeat, mem memory) (present, missing spans, err error) {
	// Nearby spans are asked about together.
	for _, near := range mem.want.bridged(maxPartPages) {
		t, err := m.read(p, near, near.pages())
		if err != nil {
			return nil, nil, err
		}
		present = append(append(present, t.private...), t.shared...)
		missing = append(missing, t.swapped...)
	}
	present = mem.want.intersect(present.union(nil))
	if mem.inode == 0 || present.pages() == mem.want.pages() {
		return present, mem.want.intersect(missing), nil
	}
	// Shared pages leave no trace in the page table when they go. They are
	// wanted only where the same object is still mapped.
	mappings, err := m.readMappings(p, mem.pid, "maps")
	var same spans
	for _, mapped := range mappings {
		if mapped.inode == mem.inode && mapped.readable {
			same = same.with(mapped.span)
		}
	}
	return present, mem.want.intersect(same).minus(present), err
}

// openMemory opens the page tables of the process that a snapshot saw.
func (h *host) openMemory(boot string, mem memory) (*pagemap, error) {
	if boot != h.boot {
		return nil, exited
	}
	return h.openPagemap(mem.pid, mem.started)
}

func (r *restorer) fetchMemory(beat *heartbeat, priority *ioPriority, boot string, mem memory) error {
	table, err := r.openMemory(boot, mem)
	if err != nil {
		return err
	}
	defer table.close()
	_, missing, err := table.locate(beat, mem)
	if err != nil || len(missing) == 0 {
		return err
	}
	// The first page shows whether this user may read the process at all.
	if _, err := r.touch(mem.pid, spans{{missing[0].start, missing[0].start + 1}}); err != nil {
		return err
	}
	if !r.budget.admit(claim{swapped: missing.pages() * r.pageSize}) {
		return noRoom
	}
	if !priority.yield() && !r.plain {
		r.adviseProcess(beat, mem.pid, missing)
	}
	for pages := range missing.chunks(touchPages) {
		// This read fails once the process has gone, before its id can be reused.
		if _, err := table.readEntries(beat, span{pages[0].start, pages[0].start + 1}, 1); err != nil {
			return err
		}
		priority.yield()
		n, err := r.touch(mem.pid, pages)
		r.read.Add(n)
		if err != nil {
			return err
		}
	}
	return nil
}

// adviseProcess starts reading pages from swap. process_madvise needs Linux 5.10
// and CAP_SYS_NICE; without them, touch does all the reading.
func (h *host) adviseProcess(p *heartbeat, pid int, pages spans) {
	pidfd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return
	}
	defer unix.Close(pidfd)
	for chunk := range pages.chunks(touchPages) {
		ranges := make([]unix.RemoteIovec, len(chunk))
		for i, s := range chunk {
			ranges[i] = unix.RemoteIovec{Base: uintptr(s.start * h.pageSize), Len: int(s.pages() * h.pageSize)}
		}
		_, _, errno := unix.Syscall6(unix.SYS_PROCESS_MADVISE,
			uintptr(pidfd), uintptr(unsafe.Pointer(&ranges[0])), uintptr(len(ranges)), unix.MADV_WILLNEED, 0, 0)
		if errno != 0 || !p.beat() {
			return
		}
	}
}

// touch reads one byte of each page, which puts it back in the process's page
// tables, and forgets the bytes. It returns how many pages it reached.
func (h *host) touch(pid int, pages spans) (touched int64, err error) {
	var remote []unix.RemoteIovec
	for _, s := range pages {
		for page := s.start; page < s.end; page++ {
			remote = append(remote, unix.RemoteIovec{Base: uintptr(page * h.pageSize), Len: 1})
		}
	}
	scratch := make([]byte, len(remote))
	defer clear(scratch)
	local := []unix.Iovec{{Base: &scratch[0]}}
	local[0].SetLen(len(scratch))
	for len(remote) > 0 {
		n, err := unix.ProcessVMReadv(pid, local, remote, 0)
		if err != nil && !errors.Is(err, unix.EFAULT) {
			return touched, err
		}
		// The call stops at a page that has been unmapped. That one is passed over.
		n = max(n, 0)
		touched += int64(n)
		remote = remote[min(n+1, len(remote)):]
	}
	return touched, nil
}
