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

const originalVersion = 1

// original holds what sublet changed in the client besides the GPU mode, as it was before.
type original struct {
	Version int `json:"version"`
	// RunMode is empty if sublet found it at "never".
	RunMode Mode `json:"run_mode,omitempty"`
	// Override is the text of the override file, if sublet edited that. It is bytes
	// because the text need not be UTF-8.
	Override *[]byte `json:"override,omitempty"`
}

func (e *Engine) originalPath() string {
	return filepath.Join(e.stateDir, "boinc-replaced.json")
}

func (e *Engine) readOriginal() (original, error) {
	r := original{Version: originalVersion}
	if err := statefile.Read(e.originalPath(), originalVersion, &r); !errors.Is(err, fs.ErrNotExist) {
		return r, err
	}
	return r, nil
}

// saveOriginal adds to the record. One that cannot be read is begun afresh.
func (e *Engine) saveOriginal(add func(*original)) error {
	r, _ := e.readOriginal()
	add(&r)
	r.Version = originalVersion
	return statefile.Write(e.originalPath(), r)
}

// Retire puts back the modes and the preference that sublet replaced. Whatever
// someone has changed since stays as they set it.
func (e *Engine) Retire(ctx context.Context) (done engine.Retirement, err error) {
	before, err := e.readOriginal()
	gpu, gpuErr := readGPUNote(e.gpuNotePath())
	if err = errors.Join(err, gpuErr); err == nil && (before.RunMode != "" || before.Override != nil || gpu != Never) {
		err = e.withSession(ctx, func(s *session) (err error) {
			done.Undone, err = s.restore(before, gpu)
			return err
		})
	}
	if err != nil {
		return done, fmt.Errorf("%w; to finish by hand, run `boinccmd --set_run_mode auto` and `boinccmd --set_gpu_mode auto`", err)
	}
	_, _ = os.Remove(e.originalPath()), os.Remove(e.gpuNotePath())
	return done, nil
}

func (s *session) restore(before original, gpu Mode) (undone []string, err error) {
	now, err := s.modes()
	if err != nil {
		return nil, err
	}
	if before.Override != nil {
		if undone, err = s.restoreOverride(string(*before.Override)); err != nil {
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

// restoreOverride acts only on a file that is still as sublet wrote it.
func (s *session) restoreOverride(before string) (undone []string, err error) {
	now, err := s.call("get_global_prefs_override", "")
	if err != nil && !errors.Is(err, noOverride) {
		return nil, err
	}
	if written, _ := withLeaveMemory(before); strings.TrimSpace(now.body) != strings.TrimSpace(written) {
		return nil, nil
	}
	// Given only space, the client deletes the file.
	if err := s.command("set_global_prefs_override", before+"\n"); err != nil {
		return nil, err
	}
	return []string{"BOINC leaves suspended tasks in memory again."}, s.command("read_global_prefs_override", "")
}
