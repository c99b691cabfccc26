package retire

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"sublet/internal/engine/boinc"
	"sublet/internal/engine/catalog"
	"sublet/internal/engine/hooks"
	"sublet/internal/engine/slurm"
	"sublet/internal/host/statefile"
)

const (
	noteVersion = 2
	notesFolder = "engines"
)

// noteVariables are the variables by which an engine or its tools are found.
var noteVariables = []string{"PATH", "SLURM_CONF", "CONDOR_CONFIG", "BOINC_DATA_DIR", "XDG_RUNTIME_DIR"}

// note says how an agent reached its engine. The agent may have been told by flags,
// or by a configuration that has changed since, so only this can say what to undo.
type note struct {
	Version  int              `json:"version"`
	Settings catalog.Settings `json:"settings"`
	// Dir is the working folder, and Env holds the noteVariables that were set.
	Dir string            `json:"dir"`
	Env map[string]string `json:"env"`
}

// newNote describes an engine as this process would reach it.
func newNote(settings catalog.Settings) note {
	n := note{Version: noteVersion, Settings: settings, Env: map[string]string{}}
	n.Dir, _ = os.Getwd()
	for _, name := range noteVariables {
		if value, set := os.LookupEnv(name); set {
			n.Env[name] = value
		}
	}
	return n
}

// WriteNote records in a state folder how this process reaches an engine. The notes
// of other engines stay.
func WriteNote(dir string, settings catalog.Settings) error {
	return statefile.Write(notePath(dir, settings.Engine), newNote(settings))
}

func notePath(dir, engine string) string { return filepath.Join(dir, notesFolder, engine+".json") }

// enter gives this process the agent's working folder and variables. The folder may be
// gone, which matters only to a relative path.
func (n note) enter() {
	_ = os.Chdir(n.Dir)
	for _, name := range noteVariables {
		if value, set := n.Env[name]; set {
			_ = os.Setenv(name, value)
		} else {
			_ = os.Unsetenv(name)
		}
	}
}

// readNotes returns a note for each engine: the stored ones that it can read, and one
// for the engine of the options.
func readNotes(dir string, options Options) (notes []note, err error) {
	files, err := os.ReadDir(filepath.Join(dir, notesFolder))
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	given := options.Engine.Engine
	for _, file := range files {
		engine, isNote := strings.CutSuffix(file.Name(), ".json")
		if !isNote || options.IgnoreNote && engine == given {
			continue
		}
		if stored, unread := readNote(notePath(dir, engine)); unread != nil {
			err = errors.Join(err, unread)
		} else {
			notes = append(notes, stored)
		}
	}
	if given != "" && !slices.ContainsFunc(notes, func(n note) bool { return n.Settings.Engine == given }) {
		notes = append(notes, newNote(options.Engine))
	}
	return notes, err
}

// readNote reads either version, and leaves the file as it is.
func readNote(path string) (n note, err error) {
	var old noteV1
	err = statefile.Read(path, 1, &old)
	if old.Version == 1 {
		n = old.migrate()
	} else {
		err = statefile.Read(path, noteVersion, &n)
	}
	if err == nil && n.Settings.Engine == "" {
		err = fmt.Errorf("%s names no engine", path)
	}
	return n, err
}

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
