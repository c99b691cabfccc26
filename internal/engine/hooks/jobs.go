package hooks

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"syscall"

	"sublet/internal/engine"
	"sublet/internal/host/proc"
)

// Scan makes a job of each topmost process that a source names. It leaves out the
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
	for _, exempt := range append([]int{os.Getpid()}, local.Daemons...) {
		for _, pid := range all.Lineage(exempt) {
			delete(named, pid)
		}
	}
	for _, p := range all {
		if named[p.PID] && !slices.ContainsFunc(all.Lineage(p.Parent), func(pid int) bool { return named[pid] || isOwnHook(all, pid) }) {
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

func mayFreeze(jobs []engine.Job) error {
	for _, job := range jobs {
		if errors.Is(proc.Signal(job.PIDs[0], 0), syscall.EPERM) {
			return fmt.Errorf("process %s is another user's, and cannot be frozen", job.ID)
		}
	}
	return nil
}

// Evict runs the evict hook, or without one sends the job's processes SIGTERM.
func (e *Engine) Evict(ctx context.Context, job engine.Job) error {
	local, err := e.Scan()
	if !local.Has(job) {
		return err
	}
	if len(e.settings.Evict) > 0 {
		return e.run(ctx, evict, engine.Offer{}, string(evict), job)
	}
	return signalWhere(syscall.SIGTERM, func(all proc.Table, p proc.Process) bool {
		return slices.ContainsFunc(all.Lineage(p.PID), func(pid int) bool { return slices.Contains(job.PIDs, pid) })
	})
}

// killRun kills what is left of a hook whose sublet died or hung. A lend hook could
// otherwise take effect after the reclaim hook that was to undo it. A process that cannot
// be killed must not delay that reclaim hook, so failures are ignored.
func killRun(run string) {
	_ = signalWhere(syscall.SIGKILL, func(_ proc.Table, p proc.Process) bool {
		return p.UID == os.Geteuid() && p.Getenv(runVariable) == run
	})
}

func signalWhere(signal syscall.Signal, chosen func(proc.Table, proc.Process) bool) error {
	all, err := proc.List()
	for _, p := range all {
		if p.PID == os.Getpid() || !chosen(all, p) {
			continue
		}
		if failure := proc.Signal(p.PID, signal); failure != nil {
			err = fmt.Errorf("cannot end process %d: %w", p.PID, failure)
		}
	}
	return err
}
