package cli

import (
	"github.com/spf13/cobra"

	"sublet/internal/agent"
	"sublet/internal/cli/settings"
	"sublet/internal/host/account"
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
	hub    uplinkFlags
	seed   bool
	images imageFlags
	// service names the accounts that are not owners.
	service []string
}

func (f *agentFlags) register(cmd *cobra.Command) {
	stateDirFlag(cmd, &f.StateDir)
	f.sense.register(cmd)
	f.policy.register(cmd)
	cmd.Flags().BoolVar(&f.MultiUser.System, "system", false, "serve every user of this machine; needs root")
	socketDirFlag(cmd, &f.MultiUser.SocketDir)
	durationFlag(cmd, &f.MultiUser.MaxPause, "max-pause", "end every pause after this long (default: no limit)")
	cmd.Flags().StringArrayVar(&f.service, "service-account", nil, "the `name` or number of an account whose logins and load are not the owner's; may be repeated")
	f.hub.register(cmd)
	f.images.register(cmd)
	f.zone.register(cmd, "the time zone of your habits (default: this machine's)")
	keepFlags(cmd, &f.Keep, &f.SnapshotBudget)
	guestMemoryFlag(cmd, &f.GuestMemory)
	cmd.Flags().BoolVar(&f.seed, "seed-history", true, "on the first start, begin the history from this machine's log-in records")
	settings.Mark(cmd.Flags(), "system", "max-pause", "service-account", "seed-history")
}

func (f *agentFlags) options(cmd *cobra.Command) (o agent.Options, err error) {
	o = f.Options
	if err := f.sense.check(); err != nil {
		return o, err
	}
	if err := f.policy.load(cmd); err != nil {
		return o, err
	}
	if err := resolveKeep(o.Keep); err != nil {
		return o, err
	}
	for _, name := range f.service {
		found, err := account.Lookup(name)
		if err != nil {
			return o, usagef("--service-account: %w", err)
		}
		o.MultiUser.Service = append(o.MultiUser.Service, found.ID)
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

func guestMemoryFlag(cmd *cobra.Command, memory *guest.Memory) {
	cmd.Flags().Var(memory, "guest-memory", "what the guest may take: all, spare or a size; auto is all where it can be given back")
	settings.Mark(cmd.Flags(), "guest-memory")
}
