package main

import (
	"bytes"
	"fmt"
	"strings"
	"time"

	"github.com/cpuguy83/go-md2man/v2/md2man"
	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"

	"sublet/internal/host/dirs"
)

const settingsText = `A setting comes from its flag, then from a variable such as SUBLET_MAX_LOAD, then
from this file, and is otherwise at its default. The file is TOML. Its keys are the flags'
names, and one file serves every command. A key that is not a setting is an error.

The file is /etc/sublet/config.toml for root and for the hub's service, and
~/.config/sublet/config.toml for other users. --config or SUBLET_CONFIG names another.

Each setting is shown at its default, under the first command that has it.`

// manual returns a page for each command and one for the settings, by file name.
func manual(root *cobra.Command, version string, date time.Time) (map[string][]byte, error) {
	source := "sublet " + version
	pages := map[string][]byte{"sublet.toml.5": settingsPage(root, source, date)}
	for _, cmd := range commands(root) {
		cmd.DisableAutoGenTag, cmd.Long = true, markdown(cmd.Long)
		cmd.NonInheritedFlags().VisitAll(func(flag *pflag.Flag) {
			flag.Usage, flag.DefValue = markdown(forAnyUser(usageOf(flag))), markdown(forAnyUser(flag.DefValue))
		})
		var page bytes.Buffer
		if err := doc.GenMan(cmd, &doc.GenManHeader{Source: source, Date: &date}, &page); err != nil {
			return nil, err
		}
		pages[pageName(cmd)+".1"] = page.Bytes()
	}
	return pages, nil
}

func pageName(cmd *cobra.Command) string { return strings.ReplaceAll(cmd.CommandPath(), " ", "-") }

func usageOf(flag *pflag.Flag) string {
	_, usage := pflag.UnquoteUsage(flag)
	return usage
}

// markdown keeps plain text as it is typed, since the pages are made through Markdown.
var markdown = strings.NewReplacer(`\`, `\\`, "*", `\*`, "_", `\_`, "<", `\<`, "[", `\[`, "~", `\~`, "\n  ", "\n      ").Replace

func settingsPage(root *cobra.Command, source string, date time.Time) []byte {
	var page bytes.Buffer
	fmt.Fprintf(&page, "%% SUBLET.TOML 5 %q %q\n# NAME\nsublet.toml - The settings of sublet\n\n# DESCRIPTION\n%s\n\n# SETTINGS\n",
		date.Format("Jan 2006"), source, markdown(settingsText))
	for _, s := range sections(root) {
		fmt.Fprintf(&page, "### %s\n", s.command)
		for _, flag := range s.settings {
			fmt.Fprintf(&page, "**%s**\n: %s\n\n", markdown(assignment(flag)), markdown(usageOf(flag)))
		}
	}
	page.WriteString("# SEE ALSO\n**sublet(1)**\n")
	return md2man.Render(page.Bytes())
}

// forAnyUser takes out the paths of whoever builds the package.
func forAnyUser(usage string) string {
	return strings.NewReplacer(
		// This one stays, although root's state folder is a prefix of it.
		dirs.HubServiceDir, dirs.HubServiceDir,
		dirs.DefaultFile(), "~/.config/sublet/config.toml, or /etc/sublet/config.toml for root",
		dirs.StateHome(), "~/.local/state/sublet, or /var/lib/sublet for root",
	).Replace(usage)
}
