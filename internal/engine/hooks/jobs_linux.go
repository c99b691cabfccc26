package hooks

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"

	"sublet/internal/engine"
	"sublet/internal/host/proc"
)

// Scan makes a job of each topmost process that a source names. It spares the
// site's daemons, this process, whatever is above either, and running hooks. A
// source that fails does not hide the jobs of the others.
func (e *Engine) Scan() (engine.Local, error) {
	var local engine.Local
	if len(e.sources) == 0 {
		return local, nil
	}
	all, err := proc.List()
	if err != nil {
		return local, err
	}
	named := map[int]bool{}
	for _, s := range e.sources {
		pids, daemon, failure := s.find(all)
		err = errors.Join(err, failure)
		for _, pid := range pids {
			named[pid] = true
		}
		if daemon != 0 {
			local.Daemons = append(local.Daemons, daemon)
		}
	}
	for _, spared := range append([]int{os.Getpid()}, local.Daemons...) {
		for _, pid := range lineage(all, spared) {
			delete(named, pid)
		}
	}
	for _, p := range all {
		if named[p.PID] && !slices.ContainsFunc(lineage(all, p.Parent), func(pid int) bool { return named[pid] || isOwnHook(all, pid) }) {
			local.Jobs = append(local.Jobs, engine.Job{ID: strconv.Itoa(p.PID), PIDs: []int{p.PID}})
		}
	}
	return local, err
}

// isOwnHook reports whether this process started that one as a hook, which may
// well run a command as the jobs' user.
func isOwnHook(all proc.Table, pid int) bool {
	p, _ := all.Find(pid)
	return p.Parent == os.Getpid() && p.Getenv(runVariable) != ""
}

// lineage returns a process and its ancestors.
func lineage(all proc.Table, pid int) []int {
	var line []int
	for p, ok := all.Find(pid); ok && !slices.Contains(line, p.PID); p, ok = all.Find(p.Parent) {
		line = append(line, p.PID)
	}
	return line
}

func (s source) find(all proc.Table) (pids []int, daemon int, err error) {
	switch {
	case s.cgroup != "":
		pids, err = cgroupMembers(s.cgroup)
		if slices.Contains(pids, os.Getpid()) {
			return nil, 0, fmt.Errorf("the cgroup %s holds sublet itself", s.cgroup)
		}
	case s.pidFile != "":
		daemon, err = readPIDFile(s.pidFile, all)
		if daemon != 0 {
			pids = all.Children(daemon).PIDs()
		}
	default:
		for _, p := range all {
			if p.UID == s.user {
				pids = append(pids, p.PID)
			}
		}
	}
	return pids, daemon, err
}

// cgroupMembers includes the cgroups below. A service that is stopped has no
// cgroup, and so no members.
func cgroupMembers(root string) ([]int, error) {
	var pids []int
	err := filepath.WalkDir(root, func(dir string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			var text []byte
			text, err = os.ReadFile(filepath.Join(dir, "cgroup.procs"))
			for word := range strings.FieldsSeq(string(text)) {
				pid, _ := strconv.Atoi(word)
				pids = append(pids, pid)
			}
		}
		// A threaded cgroup cannot list processes; the one above it has them.
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENODEV) || errors.Is(err, syscall.EOPNOTSUPP) {
			return nil
		}
		return err
	})
	return pids, err
}

// readPIDFile returns zero if the daemon is not running. The number in a stale
// file may by now be the owner's shell, so the process must be older than the
// file, and the file must be that process's user's, or root's.
func readPIDFile(path string, all proc.Table) (int, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return 0, fmt.Errorf("%s is not a plain file", path)
	}
	text, err := io.ReadAll(io.LimitReader(file, 64))
	words := strings.Fields(string(text))
	if err != nil || len(words) == 0 {
		return 0, err
	}
	pid, err := strconv.Atoi(words[0])
	if err != nil {
		return 0, fmt.Errorf("%s does not begin with a process id", path)
	}
	// The kernel gives the time of boot in whole seconds.
	const slack = 2
	started, user, alive := describe(pid)
	writer := info.Sys().(*syscall.Stat_t).Uid
	switch {
	case !alive || started > float64(info.ModTime().Unix()+slack):
		return 0, nil
	case writer != 0 && uint64(writer) != user:
		return 0, fmt.Errorf("%s belongs to user %d, but names a process of user %d", path, writer, user)
	case pid == 1 || slices.Contains(lineage(all, os.Getpid()), pid):
		return 0, fmt.Errorf("%s names process %d, which is above sublet itself", path, pid)
	}
	return pid, nil
}

// describe returns when a process started, in seconds since 1970, and its user.
func describe(pid int) (started float64, user uint64, alive bool) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return 0, 0, false
	}
	stat, errStat := proc.Stat()
	status, errStatus := proc.NewStatus()
	if errStat != nil || errStatus != nil {
		return 0, 0, false
	}
	started, err = stat.StartTime()
	return started, status.UIDs[0], err == nil
}

func mayFreeze(jobs []engine.Job) error {
	for _, job := range jobs {
		if err := syscall.Kill(job.PIDs[0], 0); errors.Is(err, syscall.EPERM) {
			return fmt.Errorf("process %s is another user's, and cannot be frozen", job.ID)
		}
	}
	return nil
}

// Evict runs the evict hook, or without one sends the job's processes SIGTERM.
func (e *Engine) Evict(ctx context.Context, job engine.Job) error {
	local, err := e.Scan()
	if !slices.ContainsFunc(local.Jobs, func(found engine.Job) bool { return found.ID == job.ID }) {
		return err
	}
	if len(e.settings.Evict) > 0 {
		return e.run(ctx, evict, engine.Offer{}, string(evict), job)
	}
	return signalWhere(syscall.SIGTERM, func(all proc.Table, p proc.Process) bool {
		return slices.ContainsFunc(lineage(all, p.PID), func(pid int) bool { return slices.Contains(job.PIDs, pid) })
	})
}

// endRun kills what is left of a hook whose sublet died or hung. A lend hook
// could otherwise take effect after the reclaim hook that was to undo it. A
// process that cannot be killed is no reason to hold that one back.
func endRun(run string) {
	_ = signalWhere(syscall.SIGKILL, func(_ proc.Table, p proc.Process) bool {
		return p.UID == os.Geteuid() && p.Getenv(runVariable) == run
	})
}

func signalWhere(signal syscall.Signal, doomed func(proc.Table, proc.Process) bool) error {
	all, err := proc.List()
	for _, p := range all {
		if p.PID == os.Getpid() || !doomed(all, p) {
			continue
		}
		if failure := syscall.Kill(p.PID, signal); failure != nil && !errors.Is(failure, syscall.ESRCH) {
			err = fmt.Errorf("cannot end process %d: %w", p.PID, failure)
		}
	}
	return err
}
