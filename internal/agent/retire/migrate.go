package retire

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"sublet/internal/engine/boinc"
	"sublet/internal/engine/catalog"
	"sublet/internal/engine/hooks"
	"sublet/internal/engine/slurm"
)

// noteV1 is a note of version 1, which holds the values of the engines' flags that
// were not at their defaults.
type noteV1 struct {
	Version int                 `json:"version"`
	Flags   map[string][]string `json:"settings"`
	Dir     string              `json:"dir"`
	Env     map[string]string   `json:"env"`
}

func (old noteV1) migrate() note {
	text := func(flag string) string { return strings.Join(old.Flags[flag], "") }
	// An agent wrote a note only once the chosen engine's flags had been checked.
	port, _ := strconv.ParseUint(text("boinc-port"), 10, 16)
	timeout, _ := time.ParseDuration(cmp.Or(text("hook-timeout"), "20s"))
	return note{Version: noteVersion, Dir: old.Dir, Env: old.Env, Settings: catalog.Settings{
		Engine: text("engine"),
		Slurm: slurm.Settings{
			Node: text("node"), Tools: slurm.Tools(text("slurm-bin")),
			RelayURL: text("slurm-relay"), TokenFile: text("slurm-token-file"), CAFile: text("slurm-relay-ca"),
		},
		BOINC: boinc.Settings{
			DataDir: text("boinc-dir"), PasswordFile: text("boinc-password-file"), Port: uint16(port),
			Mode: cmp.Or(boinc.Mode(text("boinc-mode")), boinc.Auto), GPUMode: boinc.Mode(text("boinc-gpu-mode")),
		},
		Hooks: hooks.Settings{
			Lend: old.Flags["lend-hook"], Reclaim: old.Flags["reclaim-hook"], Renew: old.Flags["renew-hook"],
			Evict: old.Flags["evict-hook"], Retire: old.Flags["retire-hook"],
			Timeout: timeout, Jobs: old.Flags["hook-jobs"], EndsJobs: text("hook-ends-jobs") == "true",
		},
	}}
}
