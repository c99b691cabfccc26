package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"sublet/internal/config"
)

const settingsText = `A setting comes from its flag, then from a variable such as SUBLET_MAX_LOAD, then
from this file, and is otherwise at its default. The file is TOML. Its keys are the flags'
names, and one file serves every command. A key that is not a setting is an error.

The file is /etc/sublet/config.toml for root and for the hub's service, and
~/.config/sublet/config.toml for other users. --config or SUBLET_CONFIG names another.

Each setting is shown at its default, under the first command that has it.`

// edition is what the foot of every page says.
type edition struct {
	version string
	date    time.Time
}

// manual returns a page for each command and one for the settings, by file name.
func manual(root *cobra.Command, e edition) map[string]string {
	pages := map[string]string{"sublet.toml.5": settingsPage(root, e)}
	for _, cmd := range commands(root) {
		pages[pageName(cmd)+".1"] = commandPage(cmd, e)
	}
	return pages
}

func pageName(cmd *cobra.Command) string { return strings.ReplaceAll(cmd.CommandPath(), " ", "-") }

func commandPage(cmd *cobra.Command, e edition) string {
	p := newPage(pageName(cmd), 1, cmd.Short, e)
	p.request(".SH SYNOPSIS")
	if cmd.Runnable() {
		p.text(cmd.UseLine())
	} else {
		p.text(cmd.CommandPath() + " COMMAND [flags]")
	}
	if cmd.Long != "" {
		p.request(".SH DESCRIPTION")
		p.paragraphs(cmd.Long)
	}
	if cmd.HasAvailableSubCommands() {
		p.request(".SH COMMANDS")
		p.children(cmd, "")
		for _, group := range cmd.Groups() {
			p.request(".SS " + strings.TrimSuffix(group.Title, ":"))
			p.children(cmd, group.ID)
		}
	}
	p.request(".SH OPTIONS")
	cmd.LocalFlags().VisitAll(p.option)
	cmd.InheritedFlags().VisitAll(p.option)
	if cmd.Example != "" {
		p.request(".SH EXAMPLES")
		p.verbatim(cmd.Example)
	}
	p.request(".SH SEE ALSO")
	if cmd.HasParent() {
		p.text(pageName(cmd.Parent()) + "(1),")
	}
	p.text("sublet.toml(5), and the guides in /usr/share/doc/sublet.")
	return p.String()
}

func settingsPage(root *cobra.Command, e edition) string {
	p := newPage("sublet.toml", 5, "The settings of sublet", e)
	p.request(".SH DESCRIPTION")
	p.paragraphs(settingsText)
	p.request(".SH SETTINGS")
	for _, s := range sections(root) {
		p.request(".SS " + s.command)
		for _, flag := range s.settings {
			_, usage := pflag.UnquoteUsage(flag)
			p.item(assignment(flag), usage)
		}
	}
	p.request(".SH SEE ALSO")
	p.text("sublet(1)")
	return p.String()
}

// page is a manual page in the language of man(7).
type page struct{ strings.Builder }

func newPage(name string, section int, summary string, e edition) *page {
	p := &page{}
	p.request(fmt.Sprintf(`.TH %s %d %s "sublet %s"`, strings.ToUpper(name), section, e.date.Format(time.DateOnly), e.version))
	p.request(".SH NAME")
	p.text(name + " - " + summary)
	return p
}

func (p *page) request(line string) { p.WriteString(line + "\n") }

// escape keeps each character as it is typed, so that an example can be copied.
var escape = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, `"`, `\(dq`, "`", `\(ga`, "~", `\(ti`, "^", `\(ha`).Replace

// text begins each line with a character of no width, so that none is a request.
func (p *page) text(text string) {
	for line := range strings.SplitSeq(text, "\n") {
		p.request(`\&` + escape(line))
	}
}

func (p *page) verbatim(text string) {
	p.request(".nf")
	p.text(text)
	p.request(".fi")
}

// paragraphs keeps the lines of one that is indented or has columns.
func (p *page) paragraphs(text string) {
	for i, paragraph := range strings.Split(text, "\n\n") {
		if i > 0 {
			p.request(".PP")
		}
		if strings.Contains(paragraph, "  ") {
			p.verbatim(paragraph)
		} else {
			p.text(paragraph)
		}
	}
}

func (p *page) item(term, meaning string) {
	p.request(".TP")
	p.request(`\fB` + escape(term) + `\fR`)
	p.text(meaning)
}

func (p *page) children(cmd *cobra.Command, group string) {
	for _, child := range cmd.Commands() {
		if child.IsAvailableCommand() && child.GroupID == group {
			p.item(pageName(child)+"(1)", child.Short)
		}
	}
}

func (p *page) option(flag *pflag.Flag) {
	if flag.Hidden {
		return
	}
	value, usage := pflag.UnquoteUsage(flag)
	term := strings.TrimSpace("--" + flag.Name + " " + value)
	if flag.Shorthand != "" {
		term = "-" + flag.Shorthand + ", " + term
	}
	if !strings.Contains(usage, "default") && !slices.Contains([]string{"", "0", "0s", "false", "[]"}, flag.DefValue) {
		usage += " (default " + flag.DefValue + ")"
	}
	p.item(term, forAnyUser(usage))
}

// forAnyUser takes out the paths of whoever builds the package.
func forAnyUser(usage string) string {
	return strings.NewReplacer(
		// This one stays, although root's state folder is a prefix of it.
		config.HubServiceDir, config.HubServiceDir,
		config.DefaultFile(), "~/.config/sublet/config.toml, or /etc/sublet/config.toml for root",
		config.StateHome(), "~/.local/state/sublet, or /var/lib/sublet for root",
	).Replace(usage)
}
