package slurm

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"sublet/internal/engine"
)

// SubmitLine returns a shell command that submits job.sh once to each node of a
// hold, for the hold's whole length. Until Slurm has the hold, the command first waits
// for it. A name that no node can have is left out, so nothing in the line needs quotes.
// The line is empty if no node is left, or the hold is not valid.
func SubmitLine(s engine.Submission) string {
	nodes := slices.DeleteFunc(slices.Clone(s.Nodes), func(name string) bool { return CheckName(name) != nil })
	if len(nodes) == 0 || engine.CheckHoldID(s.ID) != nil {
		return ""
	}
	needs := fmt.Sprintf("--time=%d", max(s.End.Sub(s.Start)/time.Minute, 1))
	if s.GPUs > 0 {
		needs += fmt.Sprintf(" --gres=gpu:%d", s.GPUs)
	}
	submit := func(node string) string {
		if s.User == "" {
			partition := fmt.Sprintf("$(sinfo -h -o %%R -N -n %s | head -n 1)", node)
			return fmt.Sprintf("sbatch --partition=%s --nodelist=%s %s job.sh", partition, node, needs)
		}
		name, wait := holdName(s.ID, node), ""
		if !s.Told {
			wait = fmt.Sprintf(`timeout 10m sh -c "until scontrol show reservation %s; do sleep 2; done" >/dev/null; `, name)
		}
		return fmt.Sprintf("%ssbatch --reservation=%s %s job.sh", wait, name, needs)
	}
	if len(nodes) == 1 {
		return submit(nodes[0])
	}
	return fmt.Sprintf("for node in %s; do %s; done", strings.Join(nodes, " "), submit("$node"))
}
