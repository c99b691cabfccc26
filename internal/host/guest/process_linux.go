package guest

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// status is what /proc/PID/status says of a process or a thread. The shorter
// stat file will not do: reading it waits for an exec in progress, and at idle
// priority on a busy machine that takes seconds.
type status struct {
	state                  byte
	parent, group, session int
	threads                int
	pending, ignored       signalSet
	// The sizes are in bytes. Private counts anonymous and shared memory, which
	// cannot be dropped as cached files can.
	virtual, resident, private, swapped int64
}

func parseStatus(text []byte) (status, error) {
	var s status
	for line := range bytes.Lines(text) {
		key, value, _ := bytes.Cut(line, []byte(":"))
		s.set(key, firstField(value))
	}
	if s.state == 0 {
		return s, errors.New("no state in a process's status file")
	}
	return s, nil
}

func (s *status) set(key, value []byte) {
	switch string(key) {
	case "State":
		if len(value) > 0 {
			s.state = value[0]
		}
	case "PPid":
		s.parent = int(number(value))
	case "NSpgid":
		s.group = int(number(value))
	case "NSsid":
		s.session = int(number(value))
	case "Threads":
		s.threads = int(number(value))
	case "SigPnd":
		s.pending = parseSignalSet(value)
	case "SigIgn":
		s.ignored = parseSignalSet(value)
	case "VmSize":
		s.virtual = number(value) << 10
	case "VmRSS":
		s.resident = number(value) << 10
	case "RssAnon", "RssShmem":
		s.private += number(value) << 10
	case "VmSwap":
		s.swapped = number(value) << 10
	}
}

func firstField(text []byte) []byte {
	text = bytes.TrimSpace(text)
	if end := bytes.IndexAny(text, " \t"); end >= 0 {
		return text[:end]
	}
	return text
}

func number(text []byte) int64 {
	n, _ := strconv.ParseInt(string(text), 10, 64)
	return n
}

// readCounters reads a file with a name and a number on each line, as meminfo,
// smaps_rollup and a cgroup's memory.stat have. Kilobytes become bytes. A file
// that cannot be read has no counters.
func readCounters(path string) map[string]int64 {
	text, _ := os.ReadFile(path)
	counters := map[string]int64{}
	for line := range bytes.Lines(text) {
		fields := bytes.Fields(line)
		if len(fields) < 2 {
			continue
		}
		n := number(fields[1])
		if len(fields) > 2 && string(fields[2]) == "kB" {
			n <<= 10
		}
		counters[string(bytes.TrimSuffix(fields[0], []byte(":")))] = n
	}
	return counters
}

// halted reports whether the thread is stopped or dead.
func (s status) halted() bool { return s.state == 'T' || s.state == 't' || s.dead() }

func (s status) dead() bool { return s.state == 'Z' || s.state == 'X' }

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

func statusOf(pid int) (status, error) { return readStatus(unix.AT_FDCWD, procPath(pid, "status")) }

func readStatus(dir int, name string) (status, error) {
	fd, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return status{}, err
	}
	defer unix.Close(fd)
	text := make([]byte, 0, 2048)
	for {
		n, err := unix.Read(fd, text[len(text):cap(text)])
		if err != nil {
			return status{}, err
		}
		if text = text[:len(text)+n]; len(text) < cap(text) {
			return parseStatus(text)
		}
		text = append(text, 0)[:len(text)]
	}
}

// gone reports whether err means that the process no longer exists.
func gone(err error) bool { return errors.Is(err, unix.ESRCH) || errors.Is(err, unix.ENOENT) }

// process is a handle on one process. It holds the folder under /proc open, so
// it never comes to mean another process that is given the same id.
type process struct {
	pid, dir int
	status
}

func openProcess(pid int) (*process, error) {
	dir, err := unix.Open(procPath(pid, ""), unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	p := &process{pid: pid, dir: dir}
	if err := p.refresh(); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *process) refresh() error {
	s, err := readStatus(p.dir, "status")
	if err == nil {
		p.status = s
	}
	return err
}

func (p *process) close() { _ = unix.Close(p.dir) }

// ended reports whether only an exit status is left. A process whose first
// thread has exited looks like a zombie while the others run on.
func (p *process) ended() bool { return p.dead() && p.threads <= 1 }

// signal sends sig. That the process is gone is no error.
func (p *process) signal(sig syscall.Signal) error {
	err := unix.PidfdSendSignal(p.dir, sig, nil, 0)
	if errors.Is(err, unix.ENOSYS) {
		if err = p.refresh(); err == nil {
			err = unix.Kill(p.pid, sig)
		}
	}
	if gone(err) {
		return nil
	}
	return err
}

type thread struct {
	pid, tid int
	status
}

func (p *process) threadIDs() []int {
	if p.threads <= 1 {
		return []int{p.pid}
	}
	fd, err := unix.Openat(p.dir, "task", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	dir := os.NewFile(uintptr(fd), "task")
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil
	}
	ids := make([]int, len(names))
	for i, name := range names {
		ids[i], _ = strconv.Atoi(name)
	}
	return ids
}

// awake returns the threads that are neither stopped nor dead.
func (p *process) awake() []thread {
	var threads []thread
	for _, tid := range p.threadIDs() {
		s, err := p.status, error(nil)
		if tid != p.pid {
			s, err = readStatus(p.dir, "task/"+strconv.Itoa(tid)+"/status")
		}
		if err == nil && !s.halted() {
			threads = append(threads, thread{p.pid, tid, s})
		}
	}
	return threads
}
