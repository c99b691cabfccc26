package boinc

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"sublet/internal/host/statefile"
)

// Mode says when the client computes, as boinccmd spells it.
type Mode string

// Auto is "when the user's preferences allow".
const (
	Always Mode = "always"
	Auto   Mode = "auto"
	Never  Mode = "never"
)

func (m Mode) known() bool { return m == Always || m == Auto || m == Never }

// UnmarshalXML reads the protocol's number for a mode. One that is not known gives "".
func (m *Mode) UnmarshalXML(decoder *xml.Decoder, start xml.StartElement) error {
	var number int
	err := decoder.DecodeElement(&number, &start)
	*m = map[int]Mode{1: Always, 2: Auto, 3: Never}[number]
	return err
}

// modes is the part of get_cc_status that sublet uses.
type modes struct {
	Run        Mode `xml:"task_mode"`
	LastingRun Mode `xml:"task_mode_perm"`
	GPU        Mode `xml:"gpu_mode"`
	LastingGPU Mode `xml:"gpu_mode_perm"`
	// Suspended is why the client is not computing, or zero.
	Suspended int `xml:"task_suspend_reason"`
}

func (s *session) modes() (modes, error) {
	answer, err := s.call("get_cc_status", "")
	if err != nil {
		return modes{}, err
	}
	if answer.Modes == nil || answer.Modes.LastingRun == "" || answer.Modes.LastingGPU == "" {
		return modes{}, errors.New("get_cc_status: the reply names no run mode and GPU mode")
	}
	return *answer.Modes, nil
}

// setMode sets a timed mode, or with a length of zero the lasting one, which
// also ends a timed one. The client saves only the lasting mode.
func (s *session) setMode(request string, mode Mode, length time.Duration) error {
	return s.command(request, fmt.Sprintf("<%s/>\n<duration>%.0f</duration>", mode, length.Seconds()))
}

// gpuNote keeps the lasting GPU mode that sublet replaced with "never". Without
// it, that could not be told from the "never" of a user who lends no GPU.
type gpuNote struct {
	Version int  `json:"version"`
	GPUMode Mode `json:"gpu_mode"`
}

const gpuNoteVersion = 1

func (e *Engine) gpuNotePath() string { return filepath.Join(e.stateDir, "boinc.json") }

func writeGPUNote(path string, mode Mode) error {
	return statefile.Write(path, gpuNote{gpuNoteVersion, mode})
}

// readGPUNote returns Never if sublet has replaced no GPU mode.
func readGPUNote(path string) (Mode, error) {
	var note gpuNote
	err := statefile.Read(path, gpuNoteVersion, &note)
	if errors.Is(err, fs.ErrNotExist) {
		return Never, nil
	}
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return "", err
	}
	if err == nil && note.GPUMode.known() {
		return note.GPUMode, nil
	}
	return "", fmt.Errorf("%s is damaged, or is from a later sublet; remove it, or set --boinc-gpu-mode", path)
}

const (
	leaveMemory = "<leave_apps_in_memory>0</leave_apps_in_memory>"
	// noOverride is the answer to get_global_prefs_override if there is no file.
	noOverride = rpcError("no prefs override file")
	// maxOverride is below the 64 KiB buffer into which the client copies the file.
	maxOverride = 60 << 10
)

// prefs is the part of the client's preferences that sublet uses.
type prefs struct {
	LeaveInMemory *string `xml:"leave_apps_in_memory"`
}

// keepsTasksInMemory asks for the preference in force, wherever it came from.
func (s *session) keepsTasksInMemory() (bool, error) {
	answer, err := s.call("get_global_prefs_working", "")
	if err != nil {
		return false, err
	}
	// Older clients write a true flag as an empty element, and leave a false one out.
	return answer.Prefs != nil && answer.Prefs.LeaveInMemory != nil && strings.TrimSpace(*answer.Prefs.LeaveInMemory) != "0", nil
}

// makeTasksLeaveMemory changes the override file only if it has to.
func (e *Engine) makeTasksLeaveMemory(s *session) error {
	if keeps, err := s.keepsTasksInMemory(); err != nil || !keeps {
		return err
	}
	old, err := s.call("get_global_prefs_override", "")
	if err != nil && !errors.Is(err, noOverride) {
		return err
	}
	edited, err := withLeaveMemory(old.body)
	if err != nil {
		return fmt.Errorf("global_prefs_override.xml: %w; put %s in it yourself", err, leaveMemory)
	}
	// After a call that failed half way, the file may be sublet's already.
	if edited != old.body {
		if err := e.saveOriginal(func(r *original) { r.Override = new([]byte(old.body)) }); err != nil {
			return err
		}
	}
	if err := s.command("set_global_prefs_override", edited); err != nil {
		return err
	}
	if err := s.command("read_global_prefs_override", ""); err != nil {
		return err
	}
	keeps, err := s.keepsTasksInMemory()
	if keeps {
		return fmt.Errorf("the client still leaves suspended tasks in memory; put %s in its global_prefs_override.xml", leaveMemory)
	}
	return err
}

// withLeaveMemory sets that one preference in the text of an override file. The
// client replaces the file whole, so every other byte is kept, comments too.
func withLeaveMemory(override string) (string, error) {
	if len(override) > maxOverride {
		return "", fmt.Errorf("it is larger than %d KiB", maxOverride>>10)
	}
	if strings.TrimSpace(override) == "" {
		override = "<global_preferences>\n</global_preferences>"
	}
	var edited strings.Builder
	decoder := newDecoder([]byte(override))
	// A lenient decoder invents end tags, and an edit must not rest on a guess.
	decoder.Strict = true
	inside, replaced, copied := false, false, int64(0)
	for {
		start := decoder.InputOffset()
		token, err := decoder.Token()
		if err != nil {
			return "", fmt.Errorf("it has no whole <global_preferences> element (%w)", err)
		}
		switch token := token.(type) {
		case xml.StartElement:
			if !inside && token.Name.Local == "global_preferences" {
				inside = true
				continue
			}
			if err := decoder.Skip(); err != nil {
				return "", err
			}
			if inside && token.Name.Local == "leave_apps_in_memory" {
				edited.WriteString(override[copied:start] + leaveMemory)
				replaced, copied = true, decoder.InputOffset()
			}
		case xml.EndElement:
			edited.WriteString(override[copied:start])
			if start == decoder.InputOffset() {
				// The element was written as <global_preferences/>.
				return withLeaveMemory(override[:start-2] + "></global_preferences>" + override[start:])
			}
			if !replaced {
				edited.WriteString("   " + leaveMemory + "\n")
			}
			return edited.String() + override[start:], nil
		}
	}
}
