package boinc

import (
	_ "embed"

	"sublet/internal/engine"
)

// Config is an example of the settings, for sublet's configuration file.
//
//go:embed config.toml
var Config string

// Settings say where the client is, and what to lend it. An empty place is looked
// for at each use, because the client may be installed, moved or started later.
type Settings struct {
	DataDir      string `json:"data_dir,omitempty"`
	PasswordFile string `json:"password_file,omitempty"`
	Port         uint16 `json:"port,omitempty"`
	// Mode is the run mode during a lease.
	Mode Mode `json:"mode"`
	// GPUMode is the GPU mode during a lease. Empty is the one that the user had set.
	GPUMode Mode `json:"gpu_mode,omitempty"`
}

// Open checks the settings, and touches nothing.
func (s Settings) Open(stateDir string) (engine.Engine, error) {
	switch {
	case s.Mode != Auto && s.Mode != Always:
		return nil, engine.BadSetting("--boinc-mode: cannot lend in the mode %q; choose auto or always", s.Mode)
	case s.GPUMode != "" && !s.GPUMode.known():
		return nil, engine.BadSetting("--boinc-gpu-mode: there is no mode %q; choose auto, always or never", s.GPUMode)
	}
	return &Engine{settings: s, stateDir: stateDir}, nil
}
