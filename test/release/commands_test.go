//go:build linux

package release

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

var (
	listedCommand = regexp.MustCompile(`(?m)^  ([a-z]+)  *[A-Z]`)
	listedFlag    = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[a-z0-9-]+)( \S+)?  +(.*)$`)
	listedDefault = regexp.MustCompile(`\(default (.*)\)$`)
)

// Each command keeps its flags, and each flag its short form, its kind of value and its default.
func TestCommandsAndFlags(t *testing.T) {
	s := newSite(t)
	var visit func(command string)
	visit = func(command string) {
		s.note("sublet%s", command)
		// What comes before the usage is prose.
		_, help, _ := strings.Cut(s.sublet(command, "--help"), "Usage:")
		for _, flag := range listedFlag.FindAllStringSubmatch(help, -1) {
			short, name, kind, usage := flag[1], flag[2], flag[3], flag[4]
			fact := fmt.Sprintf("sublet%s %s%s", command, name, kind)
			if value := listedDefault.FindStringSubmatch(usage); value != nil {
				fact += " = " + value[1]
			}
			s.note("%s", fact)
			if short != "" {
				s.note("sublet%s %s is %s", command, short, name)
			}
		}
		for _, child := range listedCommand.FindAllStringSubmatch(help, -1) {
			visit(command + " " + child[1])
		}
	}
	visit("")
}

// Each setting is still read from the file and from its variable, by the same
// commands. A command is given values that it must refuse, and names those that it read.
func TestSettings(t *testing.T) {
	s := newSite(t)
	s.write("unknown.toml", "unknown = 1")
	_, complaint, _ := s.try("status --config unknown.toml")
	_, list, _ := strings.Cut(strings.TrimSpace(complaint), "the settings are ")
	var file strings.Builder
	var variables []string
	for name := range strings.SplitSeq(list, ", ") {
		s.note("%s is a setting", name)
		fmt.Fprintf(&file, "%s = ['[', '[']\n", name)
		variables = append(variables, "SUBLET_"+strings.ToUpper(strings.ReplaceAll(name, "-", "_"))+"=[")
	}
	s.write("lists.toml", file.String())
	// A variable would hide the file.
	s.env = []string{"SUBLET_CONFIG=config.toml"}
	fromFile, fromVariable := regexp.MustCompile(`lists\.toml: ([a-z-]+)`), regexp.MustCompile(`SUBLET_[A-Z_]+`)
	for _, command := range []string{
		"agent", "run true", "status", "pause", "doctor", "retire", "session", "snapshot -o new", "history forget", "history export",
		"replay", "forecast", "place", "reserve list", "hub", "hub token list", "relay", "relay list", "setup boinc", "setup hooks",
	} {
		_, complaint, _ := s.with("SUBLET_CONFIG=lists.toml").try(command)
		for _, found := range fromFile.FindAllStringSubmatch(complaint, -1) {
			s.note("sublet %s reads %s", command, found[1])
		}
	}
	// Only these have a setting whose single value can be wrong.
	for _, command := range []string{"agent", "run true", "status", "doctor", "retire", "replay", "hub", "relay"} {
		_, complaint, _ := s.with(variables...).try(command)
		for _, found := range fromVariable.FindAllString(complaint, -1) {
			s.note("sublet %s reads %s", command, found)
		}
	}
}
