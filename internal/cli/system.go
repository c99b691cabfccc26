package cli

import (
	"github.com/spf13/cobra"

	"sublet/internal/agent"
	"sublet/internal/cli/settings"
	"sublet/internal/host/account"
	"sublet/internal/host/dirs"
)

func socketDirFlag(cmd *cobra.Command, dir *string) {
	cmd.Flags().StringVar(dir, "socket-dir", dirs.DefaultSocketDir, "the `folder` in which the system agent listens")
	settings.Mark(cmd.Flags(), "socket-dir")
}

// multiUserFlags are for a machine with several users.
type multiUserFlags struct {
	options agent.MultiUser
	service []string
}

func (f *multiUserFlags) register(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.options.System, "system", false, "serve every user of this machine; needs root")
	socketDirFlag(cmd, &f.options.SocketDir)
	durationFlag(cmd, &f.options.MaxPause, "max-pause", "end every pause after this long (default: no limit)")
	cmd.Flags().StringArrayVar(&f.service, "service-account", nil, "the `name` or number of an account whose logins and load are not the owner's; may be repeated")
	settings.Mark(cmd.Flags(), "system", "max-pause", "service-account")
}

func (f *multiUserFlags) resolve() (agent.MultiUser, error) {
	options := f.options
	for _, name := range f.service {
		found, err := account.Lookup(name)
		if err != nil {
			return options, usagef("--service-account: %w", err)
		}
		options.Service = append(options.Service, found.ID)
	}
	return options, nil
}
