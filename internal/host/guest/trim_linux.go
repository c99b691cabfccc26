package guest

import (
	"errors"
	"fmt"
	"strconv"
	"time"
	"unsafe"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"sublet/internal/host/proc"
)

const (
	// releaseStep is how much is paged out between two checks of whether to go on.
	releaseStep = 32 << 20
	// negligible is memory that is not worth a complaint. Page tables and kernel
	// stacks never leave.
	negligible = 8 << 20
)

// trim pages a frozen group out for as long as proceed returns nil, and says what that
// freed and what had to stay. It skips a process that is no longer owned.
func (c cgroup) trim(pids func() []int, owned func(int) bool, proceed func() error) (int64, error) {
	before, swapBefore := c.footprint(pids), c.swap()
	var refused error
	singly := pids()
	if c.has("memory.reclaim") {
		singly, refused = c.outside(singly), reclaimCgroup(c, proceed)
	}
	for _, pid := range singly {
		if err := pageOutProcess(pid, owned, proceed); err != nil && !proc.Gone(err) {
			refused = err
		}
	}
	after, swapAfter := c.footprint(pids), c.swap()
	compressed := max(swapAfter.compressed-swapBefore.compressed, 0)
	freed := max(before.resident-after.resident-compressed, 0)
	if err := proceed(); err != nil {
		return freed, err
	}
	// The estimate is too low for pages that compress worse than others', and the
	// growth misses what was swapped earlier.
	kept := max(after.held(swapAfter), after.private+compressed)
	if kept < max(negligible, before.private/16) {
		return freed, nil
	}
	why := whyKept(swapAfter, refused)
	return freed, &KeptError{Bytes: kept, Reason: why.reason, Remedy: why.remedy}
}

func whyKept(s swap, refused error) obstacle {
	switch {
	case !s.freesMemory():
		return s.obstacle()
	case errors.Is(refused, unix.EPERM) || errors.Is(refused, unix.EACCES):
		return notPermitted
	case refused != nil:
		return obstacle{reason: refused.Error()}
	}
	return obstacle{reason: "the pages are locked, shared between processes, or still being written to swap"}
}

// reclaimCgroup asks for the memory step by step, until a few steps in a row
// bring nothing. The kernel says EAGAIN when it found less than was asked.
func reclaimCgroup(c cgroup, proceed func() error) error {
	for fruitless := 0; fruitless < 3 && proceed() == nil; {
		before := c.charged()
		err := c.write("memory.reclaim", strconv.Itoa(releaseStep))
		if err != nil && !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR) {
			return err
		}
		if before-c.charged() >= 1<<20 {
			fruitless = 0
			continue
		}
		fruitless++
		if c.charged() > negligible {
			// Pages on their way to swap can be freed once they have arrived.
			time.Sleep(firstPoll)
		}
	}
	return nil
}

// pageOutProcess advises the kernel to page out each mapping. The kernel skips
// pages that another process maps too, so the owner's libraries stay.
func pageOutProcess(pid int, owned func(int) bool, proceed func() error) error {
	pidfd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return fmt.Errorf("pidfd_open: %w", err)
	}
	defer unix.Close(pidfd)
	if !owned(pid) {
		return nil
	}
	process, err := procfs.NewProc(pid)
	if err != nil {
		return err
	}
	mappings, err := process.ProcMaps()
	if err != nil {
		return err
	}
	for _, m := range mappings {
		// Runtimes reserve terabytes that they never make accessible.
		if !m.Perms.Read && !m.Perms.Write && !m.Perms.Execute {
			continue
		}
		for at := m.StartAddr; at < m.EndAddr && proceed() == nil; at += releaseStep {
			err := advisePageOut(pidfd, at, min(m.EndAddr-at, releaseStep))
			// The kernel refuses locked and special mappings one by one.
			if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOMEM) || errors.Is(err, unix.EFAULT) {
				break
			}
			if err != nil && !errors.Is(err, unix.EINTR) {
				return fmt.Errorf("process_madvise: %w", err)
			}
		}
	}
	return nil
}

func advisePageOut(pidfd int, start, length uintptr) error {
	span := [2]uintptr{start, length}
	_, _, errno := unix.Syscall6(unix.SYS_PROCESS_MADVISE, uintptr(pidfd), uintptr(unsafe.Pointer(&span)), 1, unix.MADV_PAGEOUT, 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}
