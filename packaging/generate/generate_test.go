package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	_ "time/tzdata"

	"github.com/spf13/pflag"

	"sublet/internal/cli"
	"sublet/internal/cli/settings"
	"sublet/test/testenv"
)

func generate(t *testing.T) (dir string) {
	t.Helper()
	dir = t.TempDir()
	if err := run([]string{dir, "1.2.3", "1736154000"}); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestTheConfigurationHasEverySettingAtItsDefault(t *testing.T) {
	text, setting := configuration(cli.Commands()), regexp.MustCompile(`(?m)^#([a-z][a-z0-9-]*) = `)
	if active := regexp.MustCompile(`(?m)^[^#\n].*`).FindString(text); active != "" {
		t.Errorf("this line is not commented out: %s", active)
	}
	var names []string
	for _, match := range setting.FindAllStringSubmatch(text, -1) {
		names = append(names, match[1])
	}
	path := filepath.Join(t.TempDir(), "config.toml")
	if err := os.WriteFile(path, []byte(setting.ReplaceAllString(text, "$1 = ")), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := settings.Load(path, names)
	if err != nil || len(names) < 50 {
		t.Fatalf("%d settings: %v", len(names), err)
	}
	for _, cmd := range commands(cli.Commands()) {
		if err := settings.Apply(cmd.Flags(), func(string) string { return "" }, file); err != nil {
			t.Errorf("%s: %v", cmd.CommandPath(), err)
		}
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if settings.IsSetting(flag) && !slices.Contains(names, flag.Name) {
				t.Errorf("%s has the setting %s, and the file lacks it", cmd.CommandPath(), flag.Name)
			}
			if local := flag.Name == "state-dir" || flag.Name == "tz"; !local && settings.IsSetting(flag) && flag.Value.String() != flag.DefValue {
				t.Errorf("%s: the file changes %s from %s to %s", cmd.CommandPath(), flag.Name, flag.DefValue, flag.Value)
			}
		})
	}
}

func TestEachManualPageShowsItsFlagsAndExamples(t *testing.T) {
	testenv.Need(t, "mandoc")
	home := t.TempDir()
	t.Setenv("XDG_STATE_HOME", home)
	t.Setenv("XDG_CONFIG_HOME", home)
	dir := generate(t)
	render := func(page string) string {
		output, err := exec.Command("mandoc", "-W", "error", "-T", "utf8", "-O", "width=400", filepath.Join(dir, page+".gz")).CombinedOutput()
		if err != nil || strings.Contains(string(output), home) {
			t.Errorf("%s has a fault (%v), or the builder's home:\n%s", page, err, output)
		}
		// Bold is a character struck twice.
		return regexp.MustCompile(".\b").ReplaceAllString(string(output), "")
	}
	for _, cmd := range commands(cli.Commands()) {
		page := render("man1/" + pageName(cmd) + ".1")
		wanted := append(strings.Split(cmd.Example, "\n"), strings.ReplaceAll(cmd.Short, "`", ""))
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if !flag.Hidden {
				wanted = append(wanted, "--"+flag.Name)
			}
		})
		for _, want := range wanted {
			if !strings.Contains(page, want) {
				t.Errorf("the page of %s lacks %q", cmd.CommandPath(), want)
			}
		}
	}
	if page := render("man5/sublet.toml.5"); !strings.Contains(page, "max-load = 0.5") {
		t.Errorf("the page of settings is:\n%s", page)
	}
}
