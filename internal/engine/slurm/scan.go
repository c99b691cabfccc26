package slurm

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"sublet/internal/engine"
	"sublet/internal/host/proc"
)

// stepTitle matches how slurmstepd names itself: "slurmstepd: [12.batch]".
var stepTitle = regexp.MustCompile(`^\S*slurmstepd: \[([0-9]{1,10})\.`)

// scan finds the tasks below each slurmstepd of the node, or of any node if the
// name is empty. slurmstepd itself must keep running, or the controller would
// mark the node down.
func scan(all proc.Table, node string) engine.Local {
	local := engine.Local{Daemons: all.Named("slurmd", "slurmstepd", "slurmctld", "munged").PIDs()}
	shared := len(all.Named("slurmd")) > 1
	for _, stepd := range all.Named("slurmstepd") {
		match := stepTitle.FindStringSubmatch(strings.Join(stepd.Args(), " "))
		if match == nil {
			continue
		}
		// A child that has not yet run its program is still part of slurmstepd.
		tasks := all.Spawned(stepd)
		s := step{stepd, match[1], tasks}
		if len(tasks) == 0 || !s.isOn(node, shared) {
			continue
		}
		i := slices.IndexFunc(local.Jobs, func(j engine.Job) bool { return j.ID == s.job })
		if i < 0 {
			i, local.Jobs = len(local.Jobs), append(local.Jobs, engine.Job{ID: s.job})
		}
		pids := slices.Concat(local.Jobs[i].PIDs, tasks.PIDs(), s.orphans(all))
		slices.Sort(pids)
		local.Jobs[i].PIDs = slices.Compact(pids)
	}
	return local
}

// step is one slurmstepd, with its tasks.
type step struct {
	daemon proc.Process
	job    string
	tasks  proc.Table
}

// isOn goes by the step's socket, which a job cannot change. On a host that is
// shared by several slurmds, job numbers and node names may repeat, so there the
// task's environment decides, if it has kept one.
func (s step) isOn(node string, shared bool) bool {
	if !shared && s.listensAs(node) {
		return true
	}
	claimed := s.tasks[0].Getenv("SLURMD_NODENAME")
	if claimed == "" {
		return s.listensAs(node)
	}
	return (node == "" || claimed == node) && !otherCluster(s.tasks[0].Getenv("SLURM_CONF"))
}

// listensAs looks for the socket SlurmdSpoolDir/NODE_JOB.STEP.
func (s step) listensAs(node string) bool {
	if node == "" {
		return true
	}
	return strings.Contains(proc.Of(s.daemon.PID).Read("net/unix"), "/"+node+"_"+s.job+".")
}

func otherCluster(conf string) bool {
	theirs, err := os.Stat(conf)
	if err != nil {
		return false
	}
	ours, err := os.Stat(os.Getenv("SLURM_CONF"))
	return err == nil && !os.SameFile(ours, theirs)
}

// orphans finds the job's processes whose parents have ended. They fall to the
// same process that adopted slurmstepd.
func (s step) orphans(all proc.Table) []int {
	var pids []int
	task := s.tasks[0]
	for _, p := range all.Children(s.daemon.Parent) {
		if p.UID != task.UID || p.Name == s.daemon.Name || p.Getenv("SLURM_JOB_ID") != s.job {
			continue
		}
		same := func(variable string) bool { return p.Getenv(variable) == task.Getenv(variable) }
		if same("SLURMD_NODENAME") && same("SLURM_CONF") {
			pids = append(pids, p.PID)
		}
	}
	return pids
}
