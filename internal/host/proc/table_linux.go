package proc

import (
	"bytes"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// List makes one pass over /proc. It reads only the head of each stat
// file, and so costs a fraction of a general parser: the owner waits for it.
func List() (Table, error) {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	if err != nil {
		return nil, err
	}
	all := make(Table, 0, len(names))
	buffer := make([]byte, 256)
	for _, name := range names {
		pid, err := strconv.Atoi(name)
		if err != nil {
			continue
		}
		if p, ok := readProcess(int(dir.Fd()), name, buffer); ok {
			p.PID = pid
			all = append(all, p)
		}
	}
	slices.SortFunc(all, func(a, b Process) int { return a.PID - b.PID })
	return all, nil
}

func readProcess(proc int, name string, buffer []byte) (Process, bool) {
	fd, err := unix.Openat(proc, name+"/stat", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return Process{}, false
	}
	defer unix.Close(fd)
	var file unix.Stat_t
	n, err := unix.Read(fd, buffer)
	if err != nil || unix.Fstat(fd, &file) != nil {
		return Process{}, false
	}
	p, ok := parseStat(buffer[:n])
	p.UID = int(file.Uid)
	return p, ok
}

// parseStat reads "PID (NAME) STATE PARENT ...", in which NAME may hold anything.
func parseStat(text []byte) (Process, bool) {
	const state, parent, threads = 0, 1, 17
	open, shut := bytes.IndexByte(text, '('), bytes.LastIndexByte(text, ')')
	if open < 0 || shut < open {
		return Process{}, false
	}
	fields := bytes.Fields(text[shut+1:])
	if len(fields) <= parent {
		return Process{}, false
	}
	// A process whose first thread has ended shows as a zombie while the others run.
	if string(fields[state]) == "Z" && (len(fields) <= threads || string(fields[threads]) == "1") {
		return Process{}, false
	}
	ppid, err := strconv.Atoi(string(fields[parent]))
	return Process{Parent: ppid, Name: string(text[open+1 : shut]), Stopped: string(fields[state]) == "T"}, err == nil
}
