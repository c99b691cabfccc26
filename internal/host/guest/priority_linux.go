package guest

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"sublet/internal/host/proc"
)

const (
	lowestNice  = 19
	highestNice = -20

	// These come from ioprio_set(2).
	ioprioWhoProcess = 1
	ioprioIdle       = 3 << 13

	// autogroupPause is how long the kernel makes users wait between two changes
	// to any autogroup.
	autogroupPause = 100 * time.Millisecond
)

// idleCPU puts a thread, or the calling one for 0, last in line for a processor.
func idleCPU(tid int) error {
	if err := unix.Setpriority(unix.PRIO_PROCESS, tid, lowestNice); err != nil {
		return fmt.Errorf("set nice %d: %w", lowestNice, err)
	}
	if err := unix.SchedSetAttr(tid, &unix.SchedAttr{Policy: unix.SCHED_IDLE, Nice: lowestNice}, 0); err != nil {
		return fmt.Errorf("set SCHED_IDLE: %w", err)
	}
	return nil
}

// idleIO puts the calling thread last in line for the disk.
func idleIO() error {
	if _, _, errno := unix.Syscall(unix.SYS_IOPRIO_SET, ioprioWhoProcess, 0, ioprioIdle); errno != 0 {
		return fmt.Errorf("set the idle I/O class: %w", errno)
	}
	return nil
}

// setAutogroup sets the nice value of pid's session. Where the kernel groups
// tasks by session, this alone decides how a session fares against the others;
// see sched(7). It reports false if the kernel wants it tried again later.
func setAutogroup(pid, nice int) bool {
	path, value := proc.Of(pid).Path("autogroup"), strconv.Itoa(nice)
	if now, err := os.ReadFile(path); err != nil || bytes.HasSuffix(now, []byte(" nice "+value+"\n")) {
		return true
	}
	err := writeControl(path, value)
	if errors.Is(err, unix.EPERM) && nice < 0 {
		return setAutogroup(pid, 0)
	}
	return !errors.Is(err, unix.EAGAIN)
}

// awaitIdleAutogroup waits out the kernel's limit on changes, within reason.
func awaitIdleAutogroup(pid int) {
	for try := 0; try < 20 && !setAutogroup(pid, lowestNice); try++ {
		time.Sleep(autogroupPause / 4)
	}
}

// writeControl writes to a file of the kernel's in one call. Package os would
// take EAGAIN as a reason to wait for the file.
func writeControl(path, value string) error {
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err == nil {
		_, err = unix.Write(fd, []byte(value))
		_ = unix.Close(fd)
	}
	if err != nil {
		return &os.PathError{Op: "write", Path: path, Err: err}
	}
	return nil
}

// boostThread lets a thread that has only to stop or die have a processor soon. Only
// a privileged caller can take a thread out of SCHED_IDLE.
func boostThread(tid int) {
	attr := unix.SchedAttr{Policy: unix.SCHED_NORMAL, Nice: highestNice, Flags: unix.SCHED_FLAG_RESET_ON_FORK}
	_ = unix.SchedSetAttr(tid, &attr, 0)
}
