package boinc

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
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
