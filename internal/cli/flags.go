package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"sublet/internal/cli/settings"
	"sublet/internal/format/report"
	"sublet/internal/model/timeline"
)

// output is the choice between a report for people and one for programs.
type output struct{ json bool }

func (o *output) register(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&o.json, "json", false, "print JSON")
}

// print writes the value as JSON, or has words describe it.
func (o output) print(cmd *cobra.Command, value any, words func(io.Writer) error) error {
	if o.json {
		return report.JSON(cmd.OutOrStdout(), value)
	}
	return words(cmd.OutOrStdout())
}

// note prints a line that is not the command's result.
func note(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintf(cmd.ErrOrStderr(), format+"\n", args...)
}

// showFlagsFirst has a command's help list the named flags, and then the others under a
// heading of their own. The command must have no subcommands.
func showFlagsFirst(cmd *cobra.Command, names ...string) {
	cmd.SetUsageFunc(func(*cobra.Command) error {
		var first, others pflag.FlagSet
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if slices.Contains(names, flag.Name) {
				first.AddFlag(flag)
			} else {
				others.AddFlag(flag)
			}
		})
		_, err := fmt.Fprintf(cmd.OutOrStderr(), "Usage:\n  %s\n\nExamples:\n%s\n\nFlags:\n%s\nAdvanced Flags:\n%s\nGlobal Flags:\n%s",
			cmd.UseLine(), cmd.Example, first.FlagUsages(), others.FlagUsages(), cmd.InheritedFlags().FlagUsages())
		return err
	})
}

// zoneValue is a flag that names a time zone. It is nil until it is set.
type zoneValue struct{ *time.Location }

func (z *zoneValue) register(cmd *cobra.Command, usage string) {
	cmd.Flags().Var(z, "tz", usage)
	settings.Mark(cmd.Flags(), "tz")
}

func (z *zoneValue) Set(name string) (err error) {
	if z.Location, err = time.LoadLocation(name); err != nil {
		return errors.New("no such time zone; name one like Europe/Lisbon, UTC or Local")
	}
	return nil
}

func (z *zoneValue) String() string {
	if z.Location == nil {
		return ""
	}
	return z.Location.String()
}

func (*zoneValue) Type() string { return "zone" }

func (z *zoneValue) orLocal() *time.Location {
	if z.Location == nil {
		return time.Local
	}
	return z.Location
}

// durationValue is a flag for a length of time that is not negative.
type durationValue time.Duration

func durationFlag(cmd *cobra.Command, d *time.Duration, name, usage string) {
	cmd.Flags().Var((*durationValue)(d), name, usage)
}

func (d *durationValue) Set(text string) error {
	parsed, err := parseDuration(text)
	*d = durationValue(parsed)
	return err
}

func (d *durationValue) String() string {
	if *d <= 0 {
		return "0"
	}
	if days := time.Duration(*d) / timeline.Day; days > 1 && time.Duration(*d)%timeline.Day == 0 {
		return fmt.Sprintf("%dd", days)
	}
	text := time.Duration(*d).String()
	for _, unit := range []string{"m0s", "h0m"} {
		if strings.HasSuffix(text, unit) {
			text = text[:len(text)-2]
		}
	}
	return text
}

func (*durationValue) Type() string { return "duration" }

// parseDuration reads what time.ParseDuration does, and whole days in front.
func parseDuration(text string) (time.Duration, error) {
	const maxDays = 3660
	errSpelling := errors.New("write a length of time with its unit, like 90s, 10m, 1h30m or 2d")
	var days uint64
	if count, rest, found := strings.Cut(text, "d"); found {
		var err error
		if days, err = strconv.ParseUint(count, 10, 16); err != nil {
			return 0, errSpelling
		}
		if text = rest; text == "" {
			text = "0"
		}
	}
	d, err := time.ParseDuration(text)
	switch {
	case err != nil:
		return 0, errSpelling
	case d < 0:
		return 0, errors.New("a length of time cannot be negative")
	case days+uint64(d/timeline.Day) > maxDays:
		return 0, errors.New("a length of time cannot be more than ten years")
	}
	return time.Duration(days)*timeline.Day + d, nil
}
