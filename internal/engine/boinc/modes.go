package boinc

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"sublet/internal/host/statefile"
)

// Mode says when the client computes. The numbers are the protocol's.
type Mode int

// Auto is "when the user's preferences allow".
const (
	Always Mode = 1
	Auto   Mode = 2
	Never  Mode = 3
)

var modeNames = map[Mode]string{Always: "always", Auto: "auto", Never: "never"}

func (m Mode) String() string { return modeNames[m] }

// ParseMode reads a mode as boinccmd spells it.
func ParseMode(name string) (Mode, error) {
	for mode, known := range modeNames {
		if name == known {
			return mode, nil
		}
	}
	return 0, fmt.Errorf("there is no mode %q", name)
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
	if answer.Modes == nil || answer.Modes.LastingRun.String() == "" || answer.Modes.LastingGPU.String() == "" {
		return modes{}, errors.New("get_cc_status: the reply names no run mode and GPU mode")
	}
	return *answer.Modes, nil
}

// setMode sets a timed mode, or with a length of zero the lasting one, which
// also ends a timed one. The client saves only the lasting mode.
func (s *session) setMode(request string, mode Mode, length time.Duration) error {
	return s.order(request, fmt.Sprintf("<%s/>\n<duration>%.0f</duration>", mode, length.Seconds()))
}

// gpuNote keeps the lasting GPU mode that sublet replaced with "never". Without
// it, that could not be told from the "never" of a user who lends no GPU.
type gpuNote struct {
	Version int    `json:"version"`
	GPUMode string `json:"gpu_mode"`
}

const gpuNoteVersion = 1

func writeGPUNote(path string, mode Mode) error {
	return statefile.Write(path, gpuNote{gpuNoteVersion, mode.String()})
}

// readGPUNote returns Never if sublet has replaced no GPU mode.
func readGPUNote(path string) (Mode, error) {
	var note gpuNote
	err := statefile.Read(path, gpuNoteVersion, &note)
	if errors.Is(err, fs.ErrNotExist) {
		return Never, nil
	}
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return 0, err
	}
	if mode, unknown := ParseMode(note.GPUMode); err == nil && unknown == nil {
		return mode, nil
	}
	return 0, fmt.Errorf("%s is damaged, or is from a later sublet; remove it, or set --boinc-gpu-mode", path)
}
