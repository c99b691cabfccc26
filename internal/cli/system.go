package cli

import (
	"github.com/spf13/cobra"

	"sublet/internal/agent"
	"sublet/internal/cli/settings"
	"sublet/internal/host/dirs"
	"sublet/internal/host/workingset/peruser"
)

func socketDirFlag(cmd *cobra.Command, dir *string) {
	cmd.Flags().StringVar(dir, "socket-dir", dirs.DefaultSocketDir, "the `folder` in which the system agent listens")
	settings.Mark(cmd.Flags(), "socket-dir")
}

// sharingFlags are for a machine with several users.
type sharingFlags struct {
	sharing agent.Sharing
	service []string
}

func (f *sharingFlags) register(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.sharing.System, "system", false, "serve every user of this machine; needs root")
	socketDirFlag(cmd, &f.sharing.SocketDir)
	durationFlag(cmd, &f.sharing.MaxPause, "max-pause", "end every pause after this long (default: no limit)")
	cmd.Flags().StringArrayVar(&f.service, "service-account", nil, "the `name` or number of an account whose logins and load are not the owner's; may be repeated")
	settings.Mark(cmd.Flags(), "system", "max-pause", "service-account")
}

func (f *sharingFlags) resolve() (agent.Sharing, error) {
	sharing := f.sharing
	for _, name := range f.service {
		account, err := peruser.Lookup(name)
		if err != nil {
			return sharing, usagef("--service-account: %w", err)
		}
		sharing.Service = append(sharing.Service, account.ID)
	}
	return sharing, nil
}
