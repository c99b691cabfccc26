package cli

import (
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"sublet/internal/agent"
	"sublet/internal/format/report"
)

// withJSON gives a command --json, which the show functions obey, and returns it.
func withJSON(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().Bool("json", false, "print JSON")
	return cmd
}

func wantsJSON(cmd *cobra.Command) bool { return cmd.Flag("json").Value.String() == "true" }

// show writes a command's result as JSON, or has words describe it.
func show(cmd *cobra.Command, value any, words func(io.Writer) error) error {
	if wantsJSON(cmd) {
		return report.JSON(cmd.OutOrStdout(), value)
	}
	return words(cmd.OutOrStdout())
}

// showText is show for words that are ready.
func showText(cmd *cobra.Command, value any, text string) error {
	return show(cmd, value, func(io.Writer) error { return printf(cmd, "%s", text) })
}

// showReport is show for a result that words itself.
func showReport(cmd *cobra.Command, result fmt.Stringer) error {
	return showText(cmd, result, result.String())
}

// showStudy shows what a study returned, unless it failed.
func showStudy(cmd *cobra.Command, result interface{ Describe(io.Writer) error }, err error) error {
	if err != nil {
		return err
	}
	return show(cmd, result, result.Describe)
}

// printf prints a result that has no JSON form.
func printf(cmd *cobra.Command, format string, args ...any) error {
	_, err := fmt.Fprintf(cmd.OutOrStdout(), format, args...)
	return err
}

// note prints a line that is not the command's result.
func note(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintf(cmd.ErrOrStderr(), format+"\n", args...)
}

func printNotices(w io.Writer, zone *time.Location) func(agent.Notice) {
	return func(n agent.Notice) {
		fmt.Fprintf(w, "sublet %s  %-9s  %s\n", n.At.In(zone).Format(time.TimeOnly), n.Phase, report.Plain(n.Text))
	}
}

// confirmed asks a person at a terminal. A script has said what it wants already.
func confirmed(cmd *cobra.Command, question string) bool {
	answer, asked := ask(cmd, question+" [y/N] ")
	return !asked || strings.HasPrefix(strings.ToLower(answer), "y")
}

// ask returns one word from a person at a terminal, if there is one.
func ask(cmd *cobra.Command, question string) (answer string, asked bool) {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return "", false
	}
	fmt.Fprint(cmd.ErrOrStderr(), question)
	_, _ = fmt.Scanln(&answer)
	return answer, true
}

// sayDate words a time. A zone made from a trace's offsets has no name, and is
// shown as its offset.
func sayDate(t time.Time) string { return t.Format("Mon 2 Jan 2006 15:04 MST") }

// roundChance keeps the digits of a chance that are printed.
func roundChance(p float64) float64 { return math.Round(p*1e6) / 1e6 }
