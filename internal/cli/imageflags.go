package cli

import (
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/agent"
	"sublet/internal/cli/settings"
	"sublet/internal/engine"
	"sublet/internal/host/imageload"
)

// imageFlags say whether an agent loads its hub's images, and how.
type imageFlags struct {
	driver, dir, quota string
	allowed            []string
	programs           imageload.CommandOptions
	timeout            time.Duration
}

func (f *imageFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.driver, "image-driver", "", "load the hub's images while lent, with this `driver`: files or command")
	flags.StringVar(&f.dir, "image-dir", "", "files: the `folder` to keep an image in, under ready/")
	flags.StringVar(&f.quota, "image-quota", "", "files: the `size` that the folder may grow to, such as 50GiB")
	flags.StringArrayVar(&f.allowed, "image-sources", nil, "let images come from paths under this `folder`; may be repeated")
	flags.StringArrayVar(&f.programs.Load, "image-load", nil, `command: the `+"`program`"+` that loads, as a list: '["podman", "pull", "{source}"]'`)
	flags.StringArrayVar(&f.programs.Erase, "image-erase", nil, "command: the `program` or list that erases")
	flags.StringArrayVar(&f.programs.Verify, "image-verify", nil, "command: a `program` or list that must succeed before an image is ready")
	f.timeout = 2 * time.Hour
	durationFlag(cmd, &f.timeout, "image-timeout", "count a load as failed once it has run this long")
	settings.Mark(flags, "image-driver", "image-dir", "image-quota", "image-sources", "image-load", "image-erase", "image-verify", "image-timeout")
}

// resolve returns no driver if the agent is to load nothing.
func (f *imageFlags) resolve(cmd *cobra.Command, hasHub bool) (images agent.Images, err error) {
	images.Timeout = f.timeout
	switch {
	case f.driver == "":
		if name := firstGiven(cmd, "image-dir", "image-quota", "image-sources", "image-load", "image-erase", "image-verify"); name != "" {
			return images, usagef("--%s goes with --image-driver", name)
		}
	case !hasHub && cmd.Flags().Changed("image-driver"):
		err = usagef("--image-driver goes with --hub, which says what to load")
	case f.timeout <= 0:
		err = usagef("--image-timeout: give more than 0")
	case f.driver == "files":
		images.Driver, images.Quota, err = f.files()
	case f.driver == "command":
		images.Driver, err = f.command()
	default:
		err = usagef("--image-driver: there is no driver %q; choose files or command", f.driver)
	}
	return images, err
}

func (f *imageFlags) files() (imageload.Driver, int64, error) {
	if f.dir == "" || f.quota == "" {
		return nil, 0, usagef("--image-driver files needs --image-dir and --image-quota")
	}
	quota, err := parseSize("--image-quota", f.quota)
	if err != nil {
		return nil, 0, err
	}
	driver, err := imageload.Files(imageload.FilesOptions{Dir: f.dir, Quota: quota, Allowed: f.allowed})
	if err != nil {
		return nil, 0, usagef("--image-sources: %w", err)
	}
	return driver, quota, nil
}

func (f *imageFlags) command() (driver imageload.Driver, err error) {
	options := f.programs
	for name, args := range map[string]*[]string{"load": &options.Load, "erase": &options.Erase, "verify": &options.Verify} {
		if *args, err = engine.ParseArgs(*args); err != nil {
			return nil, usagef("--image-%s: %w", name, err)
		}
	}
	if len(options.Load) == 0 || len(options.Erase) == 0 {
		return nil, usagef("--image-driver command needs --image-load and --image-erase")
	}
	options.Allowed = f.allowed
	if driver, err = imageload.Command(options); err != nil {
		return nil, usagef("--image-driver command: %w", err)
	}
	return driver, nil
}
