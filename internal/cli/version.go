package cli

import (
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
)

// build says what this program was built from.
type build struct {
	Version string `json:"version"`
	// Commit is empty if it is not known.
	Commit string `json:"commit"`
	// Modified is set if the build recorded that there were uncommitted changes.
	Modified bool   `json:"modified"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// addVersion gives the root a version command and a --version flag. Neither reads
// the settings, so both work with a broken configuration.
func addVersion(root *cobra.Command) {
	var out output
	cmd := &cobra.Command{
		Use:               "version",
		Short:             "Print the version, and the commit that it was built from",
		Example:           "  sublet version\n  sublet version --json",
		Args:              cobra.NoArgs,
		PersistentPreRunE: func(*cobra.Command, []string) error { return nil },
		RunE: func(cmd *cobra.Command, _ []string) error {
			b := thisBuild()
			return out.print(cmd, b, b.write)
		},
	}
	out.register(cmd)
	root.AddCommand(cmd)

	flag := &versionFlag{}
	flag.register(root)
	_ = root.Flags().MarkHidden("json")
	root.Flags().VarPF(flag, "version", "", "print the version and the commit").NoOptDefVal = "true"
	root.Version = thisBuild().Version
	root.SetVersionTemplate(`{{(.Flag "version").Value.Answer}}`)
}

// versionFlag is --version. Cobra answers it from a template, which calls Answer.
type versionFlag struct {
	output
	asked bool
}

func (v *versionFlag) Set(text string) (err error) {
	v.asked, err = strconv.ParseBool(text)
	return err
}

func (v *versionFlag) String() string { return strconv.FormatBool(v.asked) }
func (*versionFlag) Type() string     { return "bool" }
func (*versionFlag) IsBoolFlag() bool { return true }

func (v *versionFlag) Answer() (string, error) {
	var text strings.Builder
	printer, b := &cobra.Command{}, thisBuild()
	printer.SetOut(&text)
	err := v.print(printer, b, b.write)
	return text.String(), err
}

func thisBuild() build {
	b := build{Version: "devel", Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if info, ok := debug.ReadBuildInfo(); ok {
		if version, stamped := strings.CutPrefix(info.Main.Version, "v"); stamped {
			b.Version = version
		}
		for _, setting := range info.Settings {
			switch setting.Key {
			case "vcs.revision":
				b.Commit = setting.Value
			case "vcs.modified":
				b.Modified = setting.Value == "true"
			}
		}
	}
	return b
}

func (b build) write(w io.Writer) error {
	commit := b.Commit
	switch {
	case commit == "":
		commit = "not recorded (build in a clone, with -buildvcs=true)"
	case b.Modified:
		commit += " (with uncommitted changes)"
	}
	_, err := fmt.Fprintf(w, "sublet %s, commit %s, %s, %s\n", b.Version, commit, b.Go, b.Platform)
	return err
}
