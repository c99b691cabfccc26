package cli

import (
	"context"
	"errors"
	"log/slog"

	"github.com/spf13/cobra"

	"sublet/internal/cli/settings"
	"sublet/internal/format/report"
	"sublet/internal/host/clock"
	"sublet/internal/host/folderowner"
	"sublet/internal/host/https"
	"sublet/internal/hub"
	"sublet/internal/hub/server"
	"sublet/internal/hub/store"
	"sublet/internal/hubapi"
	"sublet/internal/model/timeline"
)

func newHub() *cobra.Command {
	var (
		options = hub.Options{Retention: hub.DefaultRetention}
		network = https.Endpoint{Flags: https.Flags{Address: "listen", CertFile: "tls-cert", KeyFile: "tls-key", BehindProxy: "behind-proxy"}}
		zone    zoneValue
		lab     bool
		seed    uint64
	)
	cmd := &cobra.Command{
		Use:   "hub",
		Short: "Serve a fleet's forecasts, reservations and pages",
		Long: `hub is the server that a fleet's agents report to. Its other commands work on the
same state folder, whether or not it is running.`,
		Example: `  sublet hub --demo
  sublet hub --listen :8750 --tls-cert hub.crt --tls-key hub.key
  sublet hub token create --role admin --name ada`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := network.Check(); err != nil {
				return usageError{err}
			}
			if options.Retention < timeline.Day {
				return usagef("--retention: keep at least a day; a forecast needs some weeks")
			}
			if usable := options.Limit > 0; !usable {
				return usagef("--limit: %v is not a number of machine-hours", options.Limit)
			}
			if err := options.Preload.Check(); err != nil {
				return usagef("--preload: %w", err)
			}
			if cmd.Flags().Changed("seed") && !lab {
				return usagef("--seed goes with --demo")
			}
			options.StateDir = hubDir(cmd)
			options.Zone, options.Log = zone.orLocal(), slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
			if named, err := hub.LoadZone(clock.ZoneName(options.Zone)); err == nil {
				options.Zone = named
			}
			ctx, stop := untilInterrupted(cmd)
			defer stop()
			port, err := https.Listen(network)
			if err != nil {
				return err
			}
			defer port.Close()
			if lab {
				return serveLab(ctx, cmd, port, options, seed)
			}
			return serveHub(ctx, cmd, port, options)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&network.Address, "listen", "127.0.0.1:8750", "the `address` to serve on")
	flags.StringVar(&network.CertFile, "tls-cert", "", "serve TLS with the certificate in this PEM `file`")
	flags.StringVar(&network.KeyFile, "tls-key", "", "the certificate's key, in a PEM `file`")
	flags.BoolVar(&network.BehindProxy, "behind-proxy", false, "a proxy in front provides TLS, so plain HTTP is safe off loopback")
	flags.Float64Var(&options.Limit, "limit", hub.DefaultLimit, "the machine-`hours` that one user may have reserved at a time")
	flags.BoolVar(&lab, "demo", false, "serve a generated lab, in a temporary folder unless --state-dir is given")
	flags.Uint64Var(&seed, "seed", 1, "the `number` that fixes the generated lab")
	durationFlag(cmd, &options.Retention, "retention", "erase history once it is this old")
	settings.Mark(flags, "listen", "tls-cert", "tls-key", "behind-proxy", "limit", "retention")
	zone.register(cmd, "the time zone of a room that has none (default: this machine's)")
	cmd.AddCommand(newHubToken(), newHubImport(), newHubExport(), newHubRoom(), newHubRemove(), newHubBackup(), newHubAudit())
	addHubImages(cmd, &options.Preload)
	addHubDirFlag(cmd)
	return cmd
}

func serveHub(ctx context.Context, cmd *cobra.Command, port *https.Listener, options hub.Options) error {
	if !store.FleetExists(options.StateDir) {
		note(cmd, "Making a new hub in %s.", options.StateDir)
		if near := hub.Near(options.StateDir); len(near) > 0 {
			note(cmd, "If you meant the one in %s, stop this one, and delete its folder.", report.Some(near))
		}
	}
	h, err := folderowner.Open(options.StateDir, func() (*hub.Hub, error) { return hub.Open(options) })
	if err != nil {
		return err
	}
	note(cmd, "The hub is at %s, with its data in %s. To log in, make a token with `sublet hub token create --role admin --name NAME --state-dir %[2]s`.",
		port.URL(), h.Dir(hub.Caller{Role: hubapi.Admin}))
	return errors.Join(server.Serve(ctx, port, h), h.Close())
}
