package slurm

import (
	"cmp"
	_ "embed"
	"fmt"
	"regexp"

	"sublet/internal/engine"
)

// Settings say which node this is, and how its controller is reached.
type Settings struct {
	// Node is empty for the node on this host.
	Node  string `json:"node,omitempty"`
	Tools Tools  `json:"tools,omitempty"`
	// These are empty unless a relay runs the tools. CAFile, if set, holds the only
	// certificates that are trusted.
	RelayURL  string `json:"relay_url,omitempty"`
	TokenFile string `json:"token_file,omitempty"`
	CAFile    string `json:"ca_file,omitempty"`
}

// Open checks the settings, and returns an engine that runs Slurm's tools here or asks
// a relay. The former asks Slurm which node this host is, if it is not told.
func (s Settings) Open(stateDir string) (engine.Engine, error) {
	if err := CheckName(s.Node); err != nil && s.Node != "" {
		return nil, engine.BadSetting("--node: %w", err)
	}
	e := &Engine{tools: s.Tools, stateDir: stateDir}
	switch direct := s.RelayURL == "" && s.TokenFile == "" && s.CAFile == ""; {
	case direct && s.Node == "":
		return e, nil
	case direct:
		return e, e.bind(s.Node)
	case s.RelayURL == "" || s.TokenFile == "":
		return nil, engine.BadSetting("a relay needs both --slurm-relay and --slurm-token-file")
	}
	if err := e.bindRelay(s); err != nil {
		return nil, err
	}
	return e, nil
}

var (
	//go:embed slurm.conf
	configFormat string
	hostList     = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._,\[\]-]*$`)
)

// Config returns the part of slurm.conf for the nodes in a Slurm host list. An empty
// list stands for an example.
func Config(nodes string) (string, error) {
	nodes = cmp.Or(nodes, "desk[01-50]")
	if !hostList.MatchString(nodes) {
		return "", fmt.Errorf("%q is not a list of nodes; write one like desk[01-50]", nodes)
	}
	return fmt.Sprintf(configFormat, nodes), nil
}
