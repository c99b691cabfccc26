package cli

import (
	"cmp"
	"flag"
	"fmt"
	"iter"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"sublet/internal/cli/settings"
	"sublet/internal/host/dirs"
)

var renew = flag.Bool("renew", false, "write the tables of docs/commands.md and docs/settings.md afresh")

// tablesMark parts a page's own words from the tables that are made here.
const tablesMark = "<!-- The rest is made by: go test ./internal/cli -run Reference -args -renew -->\n"

// shown yields a command, and all below it that help shows.
func shown(cmd *cobra.Command) iter.Seq[*cobra.Command] {
	return func(yield func(*cobra.Command) bool) {
		if cmd.Hidden || !yield(cmd) {
			return
		}
		for _, child := range cmd.Commands() {
			for below := range shown(child) {
				if !yield(below) {
					return
				}
			}
		}
	}
}

func nameOf(cmd *cobra.Command) string { return strings.TrimPrefix(cmd.CommandPath(), "sublet ") }

func cell(text string) string { return strings.ReplaceAll(text, "|", `\|`) }

func commandTables(root *cobra.Command) string {
	var page strings.Builder
	for _, group := range root.Groups() {
		fmt.Fprintf(&page, "\n## %s\n\n| Command | |\n|---|---|\n", strings.TrimSuffix(group.Title, ":"))
		for _, top := range root.Commands() {
			for cmd := range shown(top) {
				if top.GroupID == group.ID {
					fmt.Fprintf(&page, "| `%s` | %s |\n", cell(nameOf(cmd)+strings.TrimPrefix(cmd.Use, cmd.Name())), cell(cmd.Short))
				}
			}
		}
	}
	return page.String()
}

// settingsTable words each setting as the first command that has it does.
func settingsTable(root *cobra.Command) string {
	flags, users := map[string]*pflag.Flag{}, map[string][]string{}
	agent, _, _ := root.Find([]string{"agent"})
	for _, top := range append([]*cobra.Command{agent}, root.Commands()...) {
		for cmd := range shown(top) {
			cmd.Flags().VisitAll(func(f *pflag.Flag) {
				if settings.IsSetting(f) && !slices.Contains(users[f.Name], top.Name()) {
					flags[f.Name], users[f.Name] = cmp.Or(flags[f.Name], f), append(users[f.Name], top.Name())
				}
			})
		}
	}
	page := "\n| Setting | Default | Means | For |\n|---|---|---|---|\n"
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		_, usage := pflag.UnquoteUsage(flags[name])
		value := "`" + flags[name].DefValue + "`"
		if slices.Contains([]string{"", "[]", "0", "false", dirs.StateHome()}, flags[name].DefValue) {
			value = ""
		}
		commands := strings.Join(users[name], ", ")
		if len(users[name]) > 5 {
			commands = "most commands"
		}
		page += fmt.Sprintf("| `%s` | %s | %s | %s |\n", name, value, cell(usage), commands)
	}
	return page
}

func TestTheReferenceIsUpToDate(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the reference gives Linux's defaults")
	}
	for path, tables := range map[string]string{"../../docs/commands.md": commandTables(Commands()), "../../docs/settings.md": settingsTable(Commands())} {
		page, err := os.ReadFile(path)
		words, old, _ := strings.Cut(string(page), tablesMark)
		if err == nil && *renew {
			old, err = tables, os.WriteFile(path, []byte(words+tablesMark+tables), 0o644)
		}
		if err != nil || old != tables {
			t.Errorf("%s is out of date (%v): %s", path, err, tablesMark)
		}
	}
}

func TestEveryCommandHasAnExampleWhoseFlagsExist(t *testing.T) {
	root := Commands()
	for cmd := range shown(root) {
		if cmd.Short == "" || !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no summary, or no example of itself", cmd.CommandPath())
		}
		for line := range strings.Lines(cmd.Example) {
			words := strings.Fields(line)
			if len(words) == 0 || words[0] != "sublet" {
				continue
			}
			if end := slices.IndexFunc(words, func(word string) bool { return slices.Contains([]string{"--", "|", "&&", "#"}, word) }); end >= 0 {
				words = words[:end]
			}
			named, _, _ := root.Find(words[1:])
			for _, word := range words {
				name, _, _ := strings.Cut(word, "=")
				if name, isFlag := strings.CutPrefix(name, "--"); isFlag && named.Flag(name) == nil {
					t.Errorf("%s has no flag --%s, which this example uses: %s", named.CommandPath(), name, line)
				}
			}
		}
	}
}
