package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/cli/settings"
	"sublet/internal/format/report"
	"sublet/internal/host/dirs"
	"sublet/internal/host/folderowner"
	"sublet/internal/hub"
	"sublet/internal/hub/store"
)

// addHubDirFlag gives --state-dir to the hub command, and to each below it that does any work.
func addHubDirFlag(cmd *cobra.Command) {
	if !cmd.HasParent() || !cmd.HasSubCommands() {
		cmd.Flags().String("state-dir", hub.DefaultDir(), "the `folder` that holds the hub's data; for root, a package makes the default "+dirs.HubServiceDir)
		settings.Mark(cmd.Flags(), "state-dir")
	}
	for _, child := range cmd.Commands() {
		addHubDirFlag(child)
	}
}

func hubDir(cmd *cobra.Command) string { return cmd.Flag("state-dir").Value.String() }

// onHub returns a RunE that does all its work in withAdmin.
func onHub(run func(cmd *cobra.Command, admin *hub.Admin, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		return withAdmin(cmd, func(admin *hub.Admin) error { return run(cmd, admin, args) })
	}
}

// withAdmin opens the hub's database for one command.
func withAdmin(cmd *cobra.Command, use func(*hub.Admin) error) error {
	if !store.FleetExists(hubDir(cmd)) {
		return noHubIn(hubDir(cmd))
	}
	return withNewAdmin(cmd, use)
}

// withNewAdmin is withAdmin for a command that may be a hub's first. It makes no hub in a
// folder that may have been mistyped.
func withNewAdmin(cmd *cobra.Command, use func(*hub.Admin) error) error {
	dir := hubDir(cmd)
	if !store.FleetExists(dir) {
		if cmd.Flags().Changed("state-dir") && hub.MayBeMistyped(dir) {
			return noHubIn(dir)
		}
		note(cmd, "Making a new hub in %s.", dir)
	}
	admin, err := folderowner.Open(dir, func() (*hub.Admin, error) { return hub.OpenAdmin(dir, time.Now) })
	if err != nil {
		return err
	}
	if warning := admin.Warning(); warning != "" {
		note(cmd, "%s", warning)
	}
	return errors.Join(invalidAsUsage(use(admin)), admin.Close())
}

// invalidAsUsage makes wrong usage of a request that the hub finds invalid.
func invalidAsUsage(err error) error {
	if hub.KindOf(err) == hub.Invalid {
		return usageError{err}
	}
	return err
}

func noHubIn(dir string) error {
	where := "name the hub's folder with --state-dir"
	if near := hub.Near(dir); len(near) > 0 {
		where = "there is one in " + report.Some(near)
	}
	return fmt.Errorf("%s holds no hub; %s, and `sublet hub --state-dir FOLDER` makes a new one", dir, where)
}
