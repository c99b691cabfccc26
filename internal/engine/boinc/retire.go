package boinc

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"sublet/internal/engine"
	"sublet/internal/host/statefile"
)

const replacedVersion = 1

// replaced is what sublet changed in the client besides the GPU mode, as it was before.
type replaced struct {
	Version int `json:"version"`
	// RunMode is empty if sublet found it at "never".
	RunMode Mode `json:"run_mode,omitempty"`
	// Override is the text of the override file, if sublet edited that. It is bytes
	// because the text need not be UTF-8.
	Override *[]byte `json:"override,omitempty"`
}

func (e *Engine) replacedPath() string {
	return filepath.Join(e.stateDir, "boinc-replaced.json")
}

func (e *Engine) readReplaced() (replaced, error) {
	r := replaced{Version: replacedVersion}
	if err := statefile.Read(e.replacedPath(), replacedVersion, &r); !errors.Is(err, fs.ErrNotExist) {
		return r, err
	}
	return r, nil
}

// noteReplaced adds to the record. One that cannot be read is begun afresh.
func (e *Engine) noteReplaced(add func(*replaced)) error {
	r, _ := e.readReplaced()
	add(&r)
	r.Version = replacedVersion
	return statefile.Write(e.replacedPath(), r)
}

// Retire puts back the modes and the preference that sublet replaced. Whatever
// someone has changed since stays as they set it.
func (e *Engine) Retire(ctx context.Context) (done engine.Retirement, err error) {
	before, err := e.readReplaced()
	gpu, gpuErr := readGPUNote(e.gpuNotePath())
	if err = errors.Join(err, gpuErr); err == nil && (before.RunMode != "" || before.Override != nil || gpu != Never) {
		err = e.converse(ctx, func(s *session) (err error) {
			done.Undone, err = s.putBack(before, gpu)
			return err
		})
	}
	if err != nil {
		return done, fmt.Errorf("%w; to finish by hand, run `boinccmd --set_run_mode auto` and `boinccmd --set_gpu_mode auto`", err)
	}
	_, _ = os.Remove(e.replacedPath()), os.Remove(e.gpuNotePath())
	return done, nil
}

func (s *session) putBack(before replaced, gpu Mode) (undone []string, err error) {
	now, err := s.modes()
	if err != nil {
		return nil, err
	}
	if before.Override != nil {
		if undone, err = s.putBackOverride(string(*before.Override)); err != nil {
			return undone, err
		}
	}
	for _, mode := range []struct {
		name, request string
		now, before   Mode
	}{{"GPU", "set_gpu_mode", now.LastingGPU, gpu}, {"run", "set_run_mode", now.LastingRun, before.RunMode}} {
		if mode.now != Never || mode.before == Never || !mode.before.known() {
			continue
		}
		if err := s.setMode(mode.request, mode.before, 0); err != nil {
			return undone, err
		}
		undone = append(undone, fmt.Sprintf("BOINC's %s mode is %q again.", mode.name, mode.before))
	}
	return undone, nil
}

// putBackOverride acts only on a file that is still as sublet wrote it.
func (s *session) putBackOverride(before string) (undone []string, err error) {
	now, err := s.call("get_global_prefs_override", "")
	if err != nil && !errors.Is(err, noOverride) {
		return nil, err
	}
	if written, _ := withLeaveMemory(before); strings.TrimSpace(now.body) != strings.TrimSpace(written) {
		return nil, nil
	}
	// Given only space, the client deletes the file.
	if err := s.order("set_global_prefs_override", before+"\n"); err != nil {
		return nil, err
	}
	return []string{"BOINC leaves suspended tasks in memory again."}, s.order("read_global_prefs_override", "")
}
