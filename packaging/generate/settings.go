package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"sublet/internal/cli/settings"
)

const configurationHead = `# sublet's settings, for root and for the system's services. A user's own are in
# ~/.config/sublet/config.toml. See sublet.toml(5).
#
# Each setting is shown at its default, behind a "#". An empty value, or 0, stands
# for what the words above it say. A flag or a SUBLET_* variable overrides the file.
# After a change, run: systemctl try-restart sublet sublet-hub
`

// section holds the settings that a command has, and no earlier section.
type section struct {
	command  string
	settings []*pflag.Flag
}

// sections puts the services first, because they are what the file is mostly for.
func sections(root *cobra.Command) []section {
	services := []string{"agent", "run", "hub", "relay"}
	rank := func(cmd *cobra.Command) int {
		if i := slices.Index(services, cmd.Name()); i >= 0 && cmd.Parent() == root {
			return i
		}
		return len(services)
	}
	var found []section
	seen := map[string]bool{}
	all := commands(root)
	slices.SortStableFunc(all, func(a, b *cobra.Command) int { return rank(a) - rank(b) })
	for _, cmd := range all {
		s := section{command: cmd.CommandPath()}
		// The order in which flags were added keeps those of one topic together.
		cmd.Flags().SortFlags = false
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if settings.IsSetting(flag) && !seen[flag.Name] {
				seen[flag.Name], s.settings = true, append(s.settings, flag)
			}
		})
		if len(s.settings) > 0 {
			found = append(found, s)
		}
	}
	return found
}

// configuration returns a file in which every setting is commented out.
func configuration(root *cobra.Command) string {
	var file strings.Builder
	file.WriteString(configurationHead)
	for _, s := range sections(root) {
		fmt.Fprintf(&file, "\n\n### %s\n", s.command)
		for _, flag := range s.settings {
			fmt.Fprintf(&file, "\n%s\n#%s\n", comment(usageOf(flag)), assignment(flag))
		}
	}
	return file.String()
}

// assignment is the line of TOML that gives a setting its default.
func assignment(flag *pflag.Flag) string {
	// These two defaults depend on the user and the machine.
	value := cmp.Or(map[string]string{"state-dir": "/var/lib/sublet", "tz": "Local"}[flag.Name], flag.DefValue)
	_, isList := flag.Value.(pflag.SliceValue)
	if bare := []string{"bool", "int", "uint16", "float64"}; !isList && !slices.Contains(bare, flag.Value.Type()) {
		value = strconv.Quote(value)
	}
	return flag.Name + " = " + value
}

// comment breaks a text into commented lines.
func comment(text string) string {
	const width = 84
	lines := []string{"#"}
	for word := range strings.FieldsSeq(text) {
		if len(lines[len(lines)-1])+len(word) >= width {
			lines = append(lines, "#")
		}
		lines[len(lines)-1] += " " + word
	}
	return strings.Join(lines, "\n")
}
