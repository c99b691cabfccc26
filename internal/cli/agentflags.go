package cli

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/agent"
	"sublet/internal/cli/settings"
	"sublet/internal/format/report"
	"sublet/internal/host/guest"
	"sublet/internal/host/sensor"
)

// senseFlags say how the owner is seen.
type senseFlags struct {
	presence []string
	maxLoad  float64
}

func (s *senseFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&s.presence, "presence", nil, "`source` of presence: auto, or file:PATH, whose modification time is the last input; may be repeated (default auto)")
	cmd.Flags().Float64Var(&s.maxLoad, "max-load", 0.5, "do not lend while your own programs use more `cores` than this, over a minute; 0 ignores them")
	settings.Mark(cmd.Flags(), "presence", "max-load")
}

func (s *senseFlags) check() error {
	for _, source := range s.presence {
		if err := sensor.CheckPresence(source); err != nil {
			return usagef("--presence: %w", err)
		}
	}
	if usable := s.maxLoad >= 0; !usable {
		return usagef("--max-load: %v is not a number of cores", s.maxLoad)
	}
	return nil
}

// agentFlags are those that run and agent share.
type agentFlags struct {
	agent.Options
	sense  senseFlags
	policy policyFlags
	zone   zoneValue
	users  multiUserFlags
	hub    uplinkFlags
	seed   bool
	images imageFlags
}

func (f *agentFlags) register(cmd *cobra.Command) {
	stateDirFlag(cmd, &f.StateDir)
	f.sense.register(cmd)
	f.policy.register(cmd)
	f.users.register(cmd)
	f.hub.register(cmd)
	f.images.register(cmd)
	f.zone.register(cmd, "the time zone of your habits (default: this machine's)")
	keepFlags(cmd, &f.Keep, &f.SnapshotBudget)
	guestMemoryFlag(cmd, &f.GuestMemory)
	cmd.Flags().BoolVar(&f.seed, "seed-history", true, "on the first start, begin the history from this machine's log-in records")
	settings.Mark(cmd.Flags(), "seed-history")
}

func (f *agentFlags) options(cmd *cobra.Command) (agent.Options, error) {
	o := f.Options
	if err := f.sense.check(); err != nil {
		return o, err
	}
	if err := f.policy.load(cmd); err != nil {
		return o, err
	}
	var err error
	if o.Keep, err = existingPaths("--keep", o.Keep); err != nil {
		return o, err
	}
	if o.MultiUser, err = f.users.resolve(); err != nil {
		return o, err
	}
	if o.Hub, err = f.hub.resolve(cmd); err != nil {
		return o, err
	}
	if o.Images, err = f.images.resolve(cmd, o.Hub.URL != ""); err != nil {
		return o, err
	}
	if f.seed {
		o.SeedFrom = agent.SystemLogins()
	}
	o.Presence, o.MaxLoad = f.sense.presence, f.sense.maxLoad
	o.Policy, o.Lead, o.MaxDisturbed = f.policy.settings, f.policy.lead, f.policy.maxDisturbed
	o.Policy.Zone = f.zone.orLocal()
	o.Calendar = f.policy.calendarReader(cmd, o.Policy.Zone)
	o.Notify = printNotices(cmd.ErrOrStderr(), o.Policy.Zone)
	return o, nil
}

// existingPaths makes paths absolute, and refuses one that is not there.
func existingPaths(flag string, paths []string) ([]string, error) {
	absolute := make([]string, len(paths))
	for i, path := range paths {
		_, err := os.Stat(path)
		if err == nil {
			absolute[i], err = filepath.Abs(path)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", flag, err)
		}
	}
	return absolute, nil
}

func printNotices(w io.Writer, zone *time.Location) func(agent.Notice) {
	return func(n agent.Notice) {
		fmt.Fprintf(w, "sublet %s  %-9s  %s\n", n.At.In(zone).Format(time.TimeOnly), n.Phase, report.Plain(n.Text))
	}
}

func guestMemoryFlag(cmd *cobra.Command, memory *guest.Memory) {
	cmd.Flags().Var(memory, "guest-memory", "what the guest may take: all, spare or a size; auto is all where it can be given back")
	settings.Mark(cmd.Flags(), "guest-memory")
}

func (f *agentFlags) serve(cmd *cobra.Command) error {
	options, err := f.options(cmd)
	if err != nil {
		return err
	}
	ctx, controls := agent.WithSignals(cmd.Context())
	options.Controls = controls
	return agent.Serve(ctx, options)
}
