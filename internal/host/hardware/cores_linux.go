package hardware

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// OnCores calls do on a thread that may use only the given cores, or any core if
// none is given. A process that do starts inherits the limit.
func OnCores(cores []int, do func() error) error {
	if len(cores) == 0 {
		return do()
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var before, wanted unix.CPUSet
	for _, core := range cores {
		wanted.Set(core)
	}
	if err := unix.SchedGetaffinity(0, &before); err != nil {
		return err
	}
	if err := unix.SchedSetaffinity(0, &wanted); err != nil {
		return err
	}
	defer func() { _ = unix.SchedSetaffinity(0, &before) }()
	return do()
}

// AllowedCores numbers the cores that this process may use.
func AllowedCores() ([]int, error) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return nil, err
	}
	var cores []int
	for core := 0; len(cores) < allowed.Count(); core++ {
		if allowed.IsSet(core) {
			cores = append(cores, core)
		}
	}
	return cores, nil
}

// RunQueues returns, for each core, the mean number of other processes' threads
// that run or wait to run on it, from one look or more over about the given time.
// A load average is a slower mean of their sum.
func RunQueues(over time.Duration) (map[int]float64, error) {
	const between = 4 * time.Millisecond
	threads, err := filepath.Glob("/proc/[0-9]*/task/*/stat")
	if err != nil {
		return nil, err
	}
	own, queues := "/proc/"+strconv.Itoa(os.Getpid())+"/", map[int]float64{}
	looks := 0.0
	for start := time.Now(); looks == 0 || time.Since(start) < over; looks++ {
		time.Sleep(between)
		for _, path := range threads {
			// A thread that has just ended has no file.
			stat, _ := os.ReadFile(path)
			if core, runnable := runnableOn(stat); runnable && !strings.HasPrefix(path, own) {
				queues[core]++
			}
		}
	}
	for core := range queues {
		queues[core] /= looks
	}
	return queues, nil
}

// runnableOn reads fields 3 and 39 of proc_pid_stat(5). A parser of all the
// fields would take long enough to disturb what is measured.
func runnableOn(stat []byte) (core int, runnable bool) {
	const state, processor = 3, 39
	// The name before them may hold spaces and brackets.
	rest := stat[bytes.LastIndexByte(stat, ')')+1:]
	if !bytes.HasPrefix(rest, []byte(" R ")) {
		return 0, false
	}
	fields := bytes.Fields(rest)
	if len(fields) <= processor-state {
		return 0, false
	}
	core, err := strconv.Atoi(string(fields[processor-state]))
	return core, err == nil
}
