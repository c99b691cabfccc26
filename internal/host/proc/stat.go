package proc

import (
	"os"
	"strings"

	"github.com/prometheus/procfs"
)

// Stat is all of proc_pid_stat(5). Reading it is slower than List, and waits for an
// exec in progress.
type Stat = procfs.ProcStat

// Stat reads one process.
func (r Root) Stat(pid int) (Stat, error) {
	table, err := procfs.NewFS(string(r))
	if err != nil {
		return Stat{}, err
	}
	p, err := table.Proc(pid)
	if err != nil {
		return Stat{}, err
	}
	return p.Stat()
}

// EachStat reads every process, but for those that end meanwhile.
func (r Root) EachStat(visit func(Stat)) error {
	table, err := procfs.NewFS(string(r))
	if err != nil {
		return err
	}
	all, err := table.AllProcs()
	for _, p := range all {
		if stat, err := p.Stat(); err == nil {
			visit(stat)
		}
	}
	return err
}

// Field returns the words after the colon on the line that begins with key, in one of
// the process's files such as "status", "io" or "sched".
func (d Dir) Field(file, key string) []string {
	for line := range strings.Lines(d.Read(file)) {
		if name, value, _ := strings.Cut(line, ":"); strings.TrimSpace(name) == key {
			return strings.Fields(value)
		}
	}
	return nil
}

// Count returns the first number of a Field, or zero.
func (d Dir) Count(file, key string) uint64 {
	return uint64(Number([]byte(strings.Join(d.Field(file, key), " "))))
}

// Value returns a small file of the kernel's without the space around it, or nothing if
// it cannot be read.
func Value(path string) string {
	text, _ := os.ReadFile(path)
	return strings.TrimSpace(string(text))
}
