package retire

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sublet/internal/host/statefile"
)

const (
	noteVersion = 1
	notesFolder = "engines"
)

// locators are the variables by which an engine or its tools are found.
var locators = []string{"PATH", "SLURM_CONF", "CONDOR_CONFIG", "BOINC_DATA_DIR", "XDG_RUNTIME_DIR"}

// Note says how an agent reached its engine. The agent may have been told by flags,
// or by a configuration that has changed since, so only this can say what to undo.
type Note struct {
	Version int    `json:"version"`
	Engine  string `json:"engine"`
	// Settings holds the values of the engine's flags that are not at their defaults.
	Settings map[string][]string `json:"settings"`
	// Dir is the working folder, and Env holds the locators that were set.
	Dir string            `json:"dir"`
	Env map[string]string `json:"env"`
	// Typed is set if the engine was named to retire itself, which overrules a stored note.
	Typed bool `json:"-"`
}

// NewNote describes an engine as this process would reach it.
func NewNote(engine string, settings map[string][]string) Note {
	n := Note{Version: noteVersion, Engine: engine, Settings: settings, Env: map[string]string{}}
	n.Dir, _ = os.Getwd()
	for _, name := range locators {
		if value, set := os.LookupEnv(name); set {
			n.Env[name] = value
		}
	}
	return n
}

// Write keeps the note in a state folder, beside those of other engines.
func (n Note) Write(dir string) error { return statefile.Write(notePath(dir, n.Engine), n) }

func notePath(dir, engine string) string { return filepath.Join(dir, notesFolder, engine+".json") }

// enter gives this process the agent's surroundings. The folder may be gone, which
// matters only to a relative path.
func (n Note) enter() {
	_ = os.Chdir(n.Dir)
	for _, name := range locators {
		if value, set := n.Env[name]; set {
			_ = os.Setenv(name, value)
		} else {
			_ = os.Unsetenv(name)
		}
	}
}

// readNotes returns a note for each engine: the stored ones that it can read, and asked.
func readNotes(dir string, asked Note) (notes []Note, err error) {
	files, err := os.ReadDir(filepath.Join(dir, notesFolder))
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	for _, file := range files {
		engine, isNote := strings.CutSuffix(file.Name(), ".json")
		if !isNote || asked.Typed && engine == asked.Engine {
			continue
		}
		var note Note
		if unread := statefile.Read(notePath(dir, engine), noteVersion, &note); unread != nil {
			err = errors.Join(err, unread)
		} else {
			notes = append(notes, note)
		}
	}
	if asked.Engine != "" && !slices.ContainsFunc(notes, func(n Note) bool { return n.Engine == asked.Engine }) {
		notes = append(notes, asked)
	}
	return notes, err
}
