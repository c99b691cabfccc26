package proc

import (
	"bytes"
	"encoding/binary"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// List makes one pass over /proc. It reads only the head of each stat
// file, and so costs a fraction of a general parser: the owner waits for it.
func List() (Table, error) {
	dir, err := os.Open(string(System))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	pids, err := idsIn(dir)
	if err != nil {
		return nil, err
	}
	all := make(Table, 0, len(pids))
	buffer := make([]byte, 256)
	for _, pid := range pids {
		if p, ok := readProcess(int(dir.Fd()), pid, buffer); ok {
			all = append(all, p)
		}
	}
	return all, nil
}

func readProcess(proc, pid int, buffer []byte) (Process, bool) {
	fd, err := unix.Openat(proc, strconv.Itoa(pid)+"/stat", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return Process{}, false
	}
	defer unix.Close(fd)
	var file unix.Stat_t
	n, err := unix.Read(fd, buffer)
	if err != nil || unix.Fstat(fd, &file) != nil {
		return Process{}, false
	}
	p, ok := parseStat(string(buffer[:n]))
	p.PID, p.UID = pid, int(file.Uid)
	return p, ok
}

func parseStat(text string) (Process, bool) {
	open, shut, fields := strings.IndexByte(text, '('), strings.LastIndexByte(text, ')'), statFields(text)
	if open < 0 || shut < open || len(fields) <= parentField {
		return Process{}, false
	}
	// A process whose first thread has ended shows as a zombie while the others run.
	if fields[stateField] == "Z" && (len(fields) <= threadsField || fields[threadsField] == "1") {
		return Process{}, false
	}
	parent, err := strconv.Atoi(fields[parentField])
	return Process{Parent: parent, Name: text[open+1 : shut], Stopped: fields[stateField] == "T"}, err == nil
}

// Inodes returns the inode of each process's folder, which changes when an id is
// reused. It is 1 where the kernel could not make the real one.
func Inodes() (map[int]uint64, error) {
	dir, err := unix.Open(string(System), unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(dir)
	// These are the offsets in struct linux_dirent64; see getdents(2).
	const lengthAt, nameAt = 16, 19
	listed := map[int]uint64{}
	var buf [16 << 10]byte
	for {
		n, err := unix.Getdents(dir, buf[:])
		if n <= 0 {
			return listed, err
		}
		for rest := buf[:n]; len(rest) > 0; rest = rest[binary.NativeEndian.Uint16(rest[lengthAt:]):] {
			name, _, _ := bytes.Cut(rest[nameAt:], []byte{0})
			if name[0] >= '1' && name[0] <= '9' {
				pid, _ := strconv.Atoi(string(name))
				listed[pid] = binary.NativeEndian.Uint64(rest)
			}
		}
	}
}
