package proc

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"time"
)

// RunQueues returns, for each core, the mean number of other processes' threads
// that run or wait to run on it, from one sample or more over about the given time.
// A load average is a slower mean of their sum.
func RunQueues(over time.Duration) (map[int]float64, error) {
	const between = 4 * time.Millisecond
	pids, err := System.PIDs()
	if err != nil {
		return nil, err
	}
	var threads []string
	for _, pid := range pids {
		if pid != os.Getpid() {
			// The pattern is sound, and a process that has gone has no match.
			stats, _ := filepath.Glob(Of(pid).Path("task/*/stat"))
			threads = append(threads, stats...)
		}
	}
	queues, samples := map[int]float64{}, 0.0
	for start := time.Now(); samples == 0 || time.Since(start) < over; samples++ {
		time.Sleep(between)
		for _, path := range threads {
			// A thread that has just ended has no file.
			stat, _ := os.ReadFile(path)
			if core, runnable := runnableOn(stat); runnable {
				queues[core]++
			}
		}
	}
	for core := range queues {
		queues[core] /= samples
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
