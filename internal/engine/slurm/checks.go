package slurm

import (
	"context"
	"os"
	"os/user"
	"slices"
	"strings"

	"sublet/internal/host/proc"
	"sublet/internal/model/health"
)

const seeSetup = "`sublet setup slurm` prints a partition for desktops"

func unreachable(err error) health.Check {
	return health.Found("slurm-node", health.Broken, "%v", err).
		WithRemedy("check that `scontrol ping` works, with SLURM_CONF if it needs one, and that --node is a NodeName in slurm.conf")
}

func (n *node) Checks(ctx context.Context) []health.Check {
	self, err := n.tools.describe(ctx, n.name)
	if err != nil {
		return []health.Check{unreachable(err)}
	}
	settings, err := n.tools.settings(ctx)
	if err != nil {
		return []health.Check{unreachable(err)}
	}
	checks := []health.Check{n.checkState(self, settings["SLURM_VERSION"]), checkRights(settings), n.checkPartitions(ctx, self)}
	return append(checks, checkSettings(settings), n.checkReservations(ctx))
}

func (n *node) checkState(self record, version string) health.Check {
	state := self["State"]
	for _, out := range []string{"DRAIN", "DOWN", "FAIL", "MAINT", "NOT_RESPONDING", "UNKNOWN"} {
		if strings.Contains(state, out) {
			return health.Found("slurm-node", health.Broken, "%s is %s, so no job starts even when it is lent", n.name, state).
				WithRemedy("`scontrol show node " + n.name + "` says why; sublet never changes a node's state")
		}
	}
	return health.Found("slurm-node", health.Works, "%s is %s, under Slurm %s", n.name, state, version)
}

// checkRights cannot try a change, so it knows only of the two accounts that
// always have the rights.
func checkRights(settings record) health.Check {
	me, err := user.Current()
	if err != nil {
		return health.Found("slurm-rights", health.Absent, "cannot tell who this is: %v", err)
	}
	if me.Uid == "0" || strings.HasSuffix(settings["SlurmUser"], "("+me.Uid+")") {
		return health.Found("slurm-rights", health.Works, "%s may reserve nodes and suspend jobs", me.Username)
	}
	if settings["AccountingStorageType"] == "accounting_storage/slurmdbd" {
		return health.Found("slurm-rights", health.Absent, "%s is neither root nor SlurmUser", me.Username).
			WithRemedy("`sacctmgr show user " + me.Username + "` must say Operator or Administrator; or use --slurm-relay")
	}
	return health.Found("slurm-rights", health.Broken, "%s is neither root nor SlurmUser, and may not change a node", me.Username).
		WithRemedy("run `sublet relay` beside the controller, and use --slurm-relay")
}

func (n *node) checkPartitions(ctx context.Context, self record) health.Check {
	const name = "slurm-partition"
	partitions, err := n.tools.show(ctx, "partition")
	if err != nil {
		return health.Found(name, health.Broken, "%v", err)
	}
	if self["Partitions"] == "" {
		return health.Found(name, health.Broken, "%s is in no partition", n.name).WithRemedy(seeSetup)
	}
	var lacks []string
	for _, p := range partitions {
		if !slices.Contains(strings.Split(self["Partitions"], ","), p["PartitionName"]) {
			continue
		}
		if p["Default"] == "YES" {
			lacks = append(lacks, p["PartitionName"]+" is the default, so users do not opt in")
		}
		if parseLimit(p["DefaultTime"]) == noLimit {
			lacks = append(lacks, p["PartitionName"]+" has no DefaultTime")
		}
		if p["MaxNodes"] != "1" {
			lacks = append(lacks, p["PartitionName"]+" takes jobs of several nodes, which a return requeues")
		}
	}
	if len(lacks) > 0 {
		return health.Found(name, health.Absent, "%s", strings.Join(lacks, "; ")).WithRemedy(seeSetup)
	}
	return health.Found(name, health.Works, "users opt in with --partition=%s", self["Partitions"])
}

func checkSettings(settings record) health.Check {
	var lacks, remedies []string
	for _, want := range []struct{ name, wrong, right, effect string }{
		{"SchedulerType", "sched/builtin", "sched/backfill", "a short job waits behind one that does not fit"},
		{"JobRequeue", "0", "1", "an evicted job is cancelled"},
		{"ReturnToService", "0", "1", "a desktop that has slept stays down"},
	} {
		if settings[want.name] == want.wrong {
			lacks, remedies = append(lacks, want.effect), append(remedies, want.name+"="+want.right)
		}
	}
	if len(lacks) > 0 {
		return health.Found("slurm-settings", health.Absent, "%s", strings.Join(lacks, "; ")).
			WithRemedy("set " + strings.Join(remedies, " and ") + " in slurm.conf")
	}
	return health.Found("slurm-settings", health.Works, "backfill, requeueing and return to service are on")
}

// checkReservations names the reservations that also keep jobs off the node.
func (n *node) checkReservations(ctx context.Context) health.Check {
	const name = "slurm-reservations"
	records, err := n.tools.show(ctx, "reservation")
	if err != nil {
		return health.Found(name, health.Broken, "%v", err)
	}
	var others []string
	for _, r := range records {
		own := slices.ContainsFunc([]string{closedPrefix, returnPrefix, holdPrefix}, func(prefix string) bool {
			return strings.HasPrefix(r["ReservationName"], prefix)
		})
		if own || r["Nodes"] == "" {
			continue
		}
		nodes, err := n.tools.run(ctx, "scontrol", "show", "hostnames", r["Nodes"])
		if err != nil {
			return health.Found(name, health.Broken, "%v", err)
		}
		if slices.Contains(strings.Fields(nodes), n.name) {
			others = append(others, r["ReservationName"]+" from "+r["StartTime"]+"Z")
		}
	}
	if len(others) > 0 {
		return health.Found(name, health.Works, "jobs must also fit around %s", strings.Join(others, ", "))
	}
	return health.Found(name, health.Works, "none but sublet's holds %s", n.name)
}

// checkLocal is about this host, whoever talks to the controller.
func checkLocal() health.Check {
	const name = "slurm-jobs"
	all, err := proc.List()
	if err != nil {
		return health.Found(name, health.Broken, "%v", err)
	}
	daemons := all.Named("slurmd")
	switch me := os.Geteuid(); {
	case len(daemons) == 0:
		return health.Found(name, health.Broken, "no slurmd runs here").WithRemedy("start slurmd")
	case me != 0 && !slices.ContainsFunc(daemons, func(p proc.Process) bool { return p.UID == me }):
		return health.Found(name, health.Broken, "other users' jobs cannot be frozen, so the owner would wait for the controller").
			WithRemedy("run the agent as root")
	}
	return health.Found(name, health.Works, "slurmd runs here, and its jobs can be frozen")
}
