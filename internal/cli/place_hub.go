package cli

import (
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/hubapi"
)

// fromHub puts the question to the hub, which knows each machine's state, speed and load.
func (f *placeFlags) fromHub(cmd *cobra.Command) error {
	if name := firstGiven(cmd, "at", "gaps", "specs", "loads", "score"); name != "" {
		return usagef("--%s goes with --trace; a hub answers for now, and --from gives a later start", name)
	}
	now := time.Now().In(f.source.zone.orLocal())
	var (
		job hubapi.Job
		err error
	)
	if job.Question, err = f.ask(cmd, now); err != nil {
		return err
	}
	if job.Needs, err = f.needs.resolve(); err != nil {
		return err
	}
	client, err := f.hub.client(cmd)
	if err != nil {
		return err
	}
	job.Named = f.list != ""
	answer, err := client.Place(cmd.Context(), job)
	if err != nil {
		return err
	}
	if f.list != "" {
		answer.Machines = answer.Nodes
	}
	return f.printAnswer(cmd, placed{answer.Answer, answer.Private, answer.Unable}, now.Location())
}
