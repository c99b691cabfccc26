package service

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sublet/internal/host/atomicfile"
	"sublet/internal/host/dirs"
)

const (
	// settingsFile lies in the state folder, because a setting may be a secret.
	settingsFile = "agent.env"
	// desktopFile lies in the runtime folder, so that no later boot goes by it.
	desktopFile = "sublet-desktop.env"
)

// unit is a user's service for the agent of one folder.
type unit struct {
	agent                          Agent
	name, folder, program, machine string
}

func (a Agent) newUnit(program string, manager environment) unit {
	id, _ := os.ReadFile("/etc/machine-id")
	machine := strings.TrimSpace(string(id))
	config := cmp.Or(manager["XDG_CONFIG_HOME"], filepath.Join(os.Getenv("HOME"), ".config"))
	return unit{a, unitName(machine, a.Dir), filepath.Join(config, "systemd", "user"), program, machine}
}

// files returns the unit's own file, and the link that enables it.
func (u unit) files() (file, link string) {
	return filepath.Join(u.folder, u.name), filepath.Join(u.folder, "default.target.wants", u.name)
}

// plain escapes a path for a line of a unit that takes it whole.
func plain(path string) string { return strings.ReplaceAll(path, "%", "%%") }

// words quotes the arguments of a unit's command; see systemd.service(5).
func words(args ...string) string {
	escape := strings.NewReplacer("%", "%%", "$", "$$", `"`, `\"`, `\`, `\\`, "\n", `\n`, "\r", `\r`)
	var text strings.Builder
	for _, arg := range args {
		text.WriteString(` "` + escape.Replace(arg) + `"`)
	}
	return text.String()
}

func (u unit) text() string {
	var conflicts string
	if u.agent.Dir == dirs.DefaultStateDir() {
		conflicts = packagedUnit
	}
	file, link := u.files()
	return fmt.Sprintf(`# sublet wrote this file, and writes it anew whenever it has to start this agent.
[Unit]
Description=sublet's agent for %[1]s
Documentation=man:sublet-agent(1)
# Other machines may share this home folder.
ConditionHost=%[2]s
ConditionPathIsDirectory=%[1]s
ConditionFileIsExecutable=%[3]s
Conflicts=%[4]s

[Service]
Type=exec
ExecStart="%[3]s" agent --state-dir%[5]s
# The unit goes with its state folder.
ExecStopPost=-/bin/sh -c 'test -d "$$0" || rm -f "$$@"'%[5]s%[6]s
WorkingDirectory=-%[7]s
EnvironmentFile=-%[1]s/%[8]s
EnvironmentFile=-%%t/%[9]s
Restart=on-failure
RestartSec=2
# The jobs and their keepers must outlive a dead agent.
KillMode=process
OOMPolicy=continue

[Install]
WantedBy=default.target
`, plain(u.agent.Dir), u.machine, plain(u.program), conflicts, words(u.agent.Dir), words(file, link),
		plain(u.agent.workingDir()), settingsFile, desktopFile)
}

func (u unit) write() error {
	variables := slices.Concat(inherited("PATH", "TZ", "XDG_CONFIG_HOME", "XDG_STATE_HOME"), u.agent.settings(), []string{startedVariable + "=1"})
	if err := writeVariables(filepath.Join(u.agent.Dir, settingsFile), variables); err != nil {
		return err
	}
	flags := filepath.Join(runtimeDir(), "systemd", "user", u.name+".d", "flags.conf")
	if len(u.agent.Flags) == 0 {
		_ = os.Remove(flags)
	} else if err := writeFile(flags, 0o644, "[Service]\nExecStart=\nExecStart=\""+plain(u.program)+`"`+words(u.agent.args()...)+"\n"); err != nil {
		return err
	}
	file, _ := u.files()
	return writeFile(file, 0o644, u.text())
}

// remove deletes the unit, if it exists.
func (u unit) remove(ctx context.Context) {
	file, link := u.files()
	if os.Remove(file) == nil {
		_ = os.Remove(link)
		_, _ = systemctl(ctx, "stop", u.name)
		_, _ = systemctl(ctx, "reset-failed", u.name)
		_, _ = systemctl(ctx, "daemon-reload")
	}
}

// inherited returns those of the named variables that are set, as NAME=VALUE.
func inherited(names ...string) (variables []string) {
	for _, name := range names {
		if value := os.Getenv(name); value != "" {
			variables = append(variables, name+"="+value)
		}
	}
	return variables
}

// writeVariables writes a private file for EnvironmentFile=; see systemd.exec(5).
func writeVariables(path string, variables []string) error {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`")
	var text strings.Builder
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		fmt.Fprintf(&text, "%s=\"%s\"\n", name, escape.Replace(value))
	}
	return writeFile(path, 0o600, text.String())
}

func writeFile(path string, mode os.FileMode, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return atomicfile.Write(path, mode, func(draft *os.File) error {
		_, err := draft.WriteString(text)
		return err
	})
}
