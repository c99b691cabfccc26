package peruser

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"

	"sublet/internal/host/self"
	"sublet/internal/host/workingset"
)

const childNice = 10

// open returns the errand's snapshot file, which no user could open by name.
func (s Shelf) open(e errand) (*os.File, error) {
	if e.Task != take {
		return os.Open(s.path(e))
	}
	if err := os.MkdirAll(s.folder(e.User), 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(s.path(e), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
}

// run does one errand in a child. It does not wait for a child that it has had
// to kill, which may be stuck in a user's own file system.
func (s Shelf) run(ctx context.Context, e errand, opts workingset.Options) (outcome, error) {
	if ctx.Err() != nil {
		return outcome{}, context.Cause(ctx)
	}
	file, err := s.open(e)
	if errors.Is(err, fs.ErrNotExist) {
		return outcome{}, nil // The user has just logged out.
	} else if err != nil {
		return outcome{}, err
	}
	defer file.Close()
	child := self.Command(childName)
	child.Env, child.Dir = []string{"PATH=/usr/bin:/bin"}, "/"
	child.ExtraFiles, child.SysProcAttr = []*os.File{file}, &syscall.SysProcAttr{Setsid: true}
	input, inErr := child.StdinPipe()
	output, outErr := child.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return outcome{}, err
	}
	if err := child.Start(); err != nil {
		return outcome{}, fmt.Errorf("cannot start a process for a user's snapshot: %w", err)
	}
	// However many children there are, the agent must be quick to see an input.
	_ = syscall.Setpriority(syscall.PRIO_PGRP, child.Process.Pid, childNice)
	defer func() {
		_ = child.Process.Kill()
		go func() { _ = child.Wait() }()
	}()
	ctx, end := context.WithCancel(ctx)
	defer end()
	go instruct(ctx, input, e, opts)
	return await(ctx, output)
}

// pace is what a parent last heard from the functions of its workingset.Options.
type pace struct{ OwnerBack, Pause bool }

// instruct sends the errand and then, for a restore, each change of pace until
// ctx ends.
func instruct(ctx context.Context, child io.Writer, e errand, opts workingset.Options) {
	to := json.NewEncoder(child)
	if to.Encode(e) != nil || e.Task != restore {
		return
	}
	for told := (pace{}); ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		now := pace{OwnerBack: opts.OwnerBack != nil && opts.OwnerBack(), Pause: opts.Pause != nil && opts.Pause()}
		if now != told {
			told = now
			_ = to.Encode(told)
		}
	}
}

func await(ctx context.Context, child io.Reader) (outcome, error) {
	answered := make(chan outcome, 1)
	go func() {
		var done outcome
		if json.NewDecoder(io.LimitReader(child, maxOutcomeBytes)).Decode(&done) != nil {
			done = outcome{Error: "its process ended without an answer"}
		}
		answered <- done
	}()
	select {
	case <-ctx.Done():
		return outcome{}, context.Cause(ctx)
	case done := <-answered:
		if done.Error != "" {
			return outcome{}, errors.New("one user's snapshot: " + done.Error)
		}
		return done, nil
	}
}
