package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/spf13/cobra"

	"sublet/internal/cli/demo"
	"sublet/internal/host/https"
	"sublet/internal/hub"
	"sublet/internal/hub/server"
)

// serveLab serves a generated lab. Only --state-dir itself names a folder to keep
// it in, because the variable and the settings name a real one.
func serveLab(ctx context.Context, cmd *cobra.Command, port *https.Listener, options hub.Options, seed uint64) (err error) {
	kept := "It stays in " + options.StateDir + "."
	if !cmd.Flags().Changed("state-dir") {
		if options.StateDir, err = os.MkdirTemp("", "sublet-lab-"); err != nil {
			return err
		}
		defer os.RemoveAll(options.StateDir)
		kept = "Nothing of it is kept."
	}
	lab, err := demo.OpenLab(ctx, options, seed)
	if err != nil {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "A generated lab is at %s. Log in with one of these tokens:\n\n  admin  %s\n  user   %s\n\nCtrl-C stops it. %s\n",
		port.URL(), lab.AdminToken, lab.UserToken, kept)
	ctx, stop := context.WithCancel(ctx)
	var agents sync.WaitGroup
	agents.Go(func() { lab.Run(ctx) })
	err = server.Serve(ctx, port, lab.Hub)
	stop()
	agents.Wait()
	return errors.Join(err, lab.Hub.Close())
}
