package cli

import (
	"io"

	"github.com/spf13/cobra"

	"sublet/internal/cli/settings"
	"sublet/internal/engine"
	"sublet/internal/engine/boinc"
)

type boincFlags struct {
	dir, passwordFile string
	port              uint16
	mode, gpuMode     string
}

func (*boincFlags) name() string { return "boinc" }

func (b *boincFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&b.dir, "boinc-dir", "", "BOINC's data `folder` (default: $BOINC_DATA_DIR, or where the client runs)")
	flags.StringVar(&b.passwordFile, "boinc-password-file", "", "`file` with BOINC's GUI RPC password (default: gui_rpc_auth.cfg in the data folder)")
	flags.Uint16Var(&b.port, "boinc-port", 0, "BOINC's GUI RPC `port` on 127.0.0.1 (default: the running client's, or 31416)")
	flags.StringVar(&b.mode, "boinc-mode", "auto", "BOINC's run `mode` in a lease: auto, which obeys its preferences too, or always")
	flags.StringVar(&b.gpuMode, "boinc-gpu-mode", "", "BOINC's GPU `mode` in a lease: auto, always or never (default: the one it had before)")
	settings.Mark(flags, "boinc-dir", "boinc-password-file", "boinc-port", "boinc-mode", "boinc-gpu-mode")
}

func (b *boincFlags) open(stateDir string) (engine.Engine, error) {
	options := boinc.Options{StateDir: stateDir, DataDir: b.dir, PasswordFile: b.passwordFile, Port: int(b.port)}
	var err error
	if options.Mode, err = boinc.ParseMode(b.mode); err != nil || options.Mode == boinc.Never {
		return nil, usagef("--boinc-mode: cannot lend in the mode %q; choose auto or always", b.mode)
	}
	if b.gpuMode != "" {
		if options.GPUMode, err = boinc.ParseMode(b.gpuMode); err != nil {
			return nil, usagef("--boinc-gpu-mode: %w; choose auto, always or never", err)
		}
	}
	return boinc.New(options), nil
}

func (*boincFlags) setup(w io.Writer) error {
	_, err := io.WriteString(w, `# For sublet's config.toml. BOINC itself needs no configuration.
#
# The agent sets the client's lasting run and GPU modes to "never", and turns off
# "leave tasks in memory". Run it as root, or as the client's user: any other
# user cannot freeze the tasks, and needs the group boinc to read the password.
engine = "boinc"

# "auto" obeys BOINC's own preferences during a lease; "always" ignores them.
boinc-mode = "auto"

# Only if "sublet doctor" does not find the client:
# boinc-dir = "/var/lib/boinc-client"
# boinc-port = 31416

# To have BOINC back, run "sublet retire", or by hand:
#   boinccmd --set_run_mode auto
#   boinccmd --set_gpu_mode auto
`)
	return err
}
