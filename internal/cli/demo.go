package cli

import (
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"sublet/internal/cli/demo"
	"sublet/internal/format/report"
)

func newDemo() *cobra.Command {
	var (
		dir string
		out output
	)
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch one absence, from lending to restoring, in 20 seconds",
		Long: `demo runs the real agent on a real guest, for a scripted owner in a scratch folder.
It measures how long that owner takes to reopen their files, with and without sublet.`,
		Example: "  sublet demo",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			self, err := os.Executable()
			if err != nil {
				return err
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			story := cmd.OutOrStdout()
			if out.json {
				story = cmd.ErrOrStderr()
			}
			result, err := demo.Run(ctx, demo.Options{
				Dir: dir, Guest: []string{self, "demo", "guest"},
				Narrate: func(format string, args ...any) { fmt.Fprintf(story, format+"\n", args...) },
				Notify:  printNotices(story, time.Local),
			})
			if err != nil {
				return err
			}
			return out.print(cmd, result, func(w io.Writer) error { return describeDemo(w, result) })
		},
	}
	cmd.AddCommand(&cobra.Command{
		Use: "guest FOLDER", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error { return demo.Guest(args[0]) },
	})
	cmd.Flags().StringVar(&dir, "dir", diskScratch(), "make the scratch `folder` here, on a disk")
	out.register(cmd)
	return cmd
}

// diskScratch prefers /var/tmp to /tmp, which is often held in memory.
func diskScratch() string {
	if info, err := os.Stat("/var/tmp"); err == nil && info.IsDir() {
		return "/var/tmp"
	}
	return os.TempDir()
}

func describeDemo(w io.Writer, r demo.Result) error {
	without, with := time.Duration(r.Without), time.Duration(r.With)
	fmt.Fprintln(w, "\nTime to reopen the owner's files")
	err := report.Table{
		{"  without sublet", fmt.Sprintf("%5d ms", without.Milliseconds())},
		{"  with sublet", fmt.Sprintf("%5d ms", with.Milliseconds()), fmt.Sprintf("%.1f times as fast", without.Seconds()/with.Seconds())},
	}.Write(w)
	fmt.Fprintln(w, "\nNext: `sublet doctor` checks this machine, and `sublet run -- COMMAND` lends it.")
	return err
}
