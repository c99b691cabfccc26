package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"sublet/internal/cli/settings"
	"sublet/internal/host/dirs"
	"sublet/internal/host/folderowner"
	"sublet/internal/hub/store"
)

func hubDirFlag(cmd *cobra.Command, dir *string) {
	cmd.Flags().StringVar(dir, "state-dir", dirs.DefaultHubDir(store.FleetFile),
		"the `folder` that holds the hub's data; for root, a package makes the default "+dirs.HubServiceDir)
	settings.Mark(cmd.Flags(), "state-dir")
}

// withFleet opens the hub's database for one command.
func withFleet(cmd *cobra.Command, dir string, use func(*store.Fleet) error) error {
	if !store.FleetExists(dir) {
		return noHubIn(dir)
	}
	return withNewFleet(cmd, dir, use)
}

// withNewFleet is withFleet for a command that may be a hub's first. It makes no hub in a
// folder that may have been mistyped.
func withNewFleet(cmd *cobra.Command, dir string, use func(*store.Fleet) error) error {
	if !store.FleetExists(dir) {
		entries, err := os.ReadDir(dir)
		prepared, doubtful := err == nil && len(entries) == 0, !filepath.IsAbs(dir) || len(hubsNear(dir)) > 0
		if cmd.Flags().Changed("state-dir") && !prepared && doubtful {
			return noHubIn(dir)
		}
		note(cmd, "Making a new hub in %s.", dir)
	}
	var fleet *store.Fleet
	if err := folderowner.Do(dir, func() (err error) {
		fleet, err = store.OpenFleet(dir)
		return err
	}); err != nil {
		return err
	}
	if doubt := fleet.Doubt(); doubt != "" {
		note(cmd, "%s", doubt)
	}
	return errors.Join(use(fleet), fleet.Close())
}

// hubsNear lists the hubs that somebody who typed dir may have meant.
func hubsNear(dir string) []string {
	parent := filepath.Dir(filepath.Clean(dir))
	places := []string{dirs.DefaultHubDir(store.FleetFile), parent}
	beside, _ := os.ReadDir(parent)
	for _, entry := range beside {
		places = append(places, filepath.Join(parent, entry.Name()))
	}
	return slices.DeleteFunc(places, func(place string) bool {
		_, err := os.Stat(filepath.Join(place, store.FleetFile))
		return err != nil
	})
}

func noHubIn(dir string) error {
	where := "name the hub's folder with --state-dir"
	if near := hubsNear(dir); len(near) > 0 {
		where = "there is one in " + some(near)
	}
	return fmt.Errorf("%s holds no hub; %s, and `sublet hub --state-dir FOLDER` makes a new one", dir, where)
}
