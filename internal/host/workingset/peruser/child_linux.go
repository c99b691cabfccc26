package peruser

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"syscall"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"sublet/internal/host/workingset"
)

var errLoggedOut = errors.New("the user has no process")

// childMain does the errand on standard input, and returns an exit status.
func childMain([]string) int {
	const snapshotFD = 3
	syscall.CloseOnExec(snapshotFD)
	var (
		e                errand
		ownerBack, pause atomic.Bool
	)
	input := json.NewDecoder(os.Stdin)
	if input.Decode(&e) != nil {
		return 2
	}
	go func() {
		for told := (pace{}); input.Decode(&told) == nil; {
			ownerBack.Store(told.OwnerBack)
			pause.Store(told.Pause)
		}
		os.Exit(1) // The parent has gone.
	}()
	done, err := e.do(os.NewFile(snapshotFD, "the snapshot"), workingset.Options{OwnerBack: ownerBack.Load, Pause: pause.Load})
	if err != nil && !errors.Is(err, errLoggedOut) {
		done.Error = err.Error()
	}
	// Adding leaves the paths behind.
	answer := outcome{Error: done.Error}
	answer.add(done)
	if json.NewEncoder(os.Stdout).Encode(answer) != nil {
		return 1
	}
	return 0
}

func (e errand) do(file *os.File, opts workingset.Options) (done outcome, err error) {
	if e.Half != workingset.OnlyMemory {
		if e.Task == take && len(e.Keep) == 0 {
			if account, err := Lookup(fmt.Sprint(e.User)); err == nil && account.Home != "" {
				e.Keep = []string{account.Home}
			}
		}
		if err := become(e.User); err != nil {
			return done, err
		}
	}
	if e.Task == take {
		done.Summary, err = e.take(file)
		return done, err
	}
	if info, err := file.Stat(); err != nil || info.Size() == 0 {
		// Taking it was cut short, or found the user gone.
		return done, err
	}
	snapshot, err := workingset.Decode(file)
	switch {
	case err != nil:
	case e.Task == missing:
		done.Missing, err = snapshot.Missing(context.Background())
	default:
		done.Report, err = workingset.Restore(context.Background(), snapshot, opts)
	}
	return done, err
}

func (e errand) take(file *os.File) (workingset.Summary, error) {
	snapshot, err := workingset.Take(context.Background(), workingset.Scope{
		Owner: true, Users: []int{e.User}, Only: e.Half, Keep: e.Keep, Budget: e.Budget,
		Exclude: func(pid int) bool { return slices.Contains(e.Exclude, pid) || isSibling(pid) },
	})
	if err != nil {
		return workingset.Summary{}, err
	}
	if _, err := file.Write(snapshot.Encode()); err != nil {
		return workingset.Summary{}, err
	}
	return snapshot.Summary(), file.Sync()
}

func isSibling(pid int) bool {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	stat, err := proc.Stat()
	return err == nil && stat.PPID == os.Getppid()
}

// become gives up root for good. The process drops its own rights, and is not
// started with the user's, because an exec would let that user trace it, and so
// write to root's file.
func become(user int) error {
	group, groups, err := groupsOf(user)
	if err != nil {
		return err
	}
	if err := errors.Join(syscall.Setgroups(groups), syscall.Setresgid(group, group, group), syscall.Setresuid(user, user, user),
		unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)); err != nil {
		return fmt.Errorf("cannot take on the user's rights: %w", err)
	}
	// A service's secure bits can make capabilities outlast the change of user.
	var held [2]unix.CapUserData
	if err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &held[0]); err != nil || held[0].Permitted|held[1].Permitted != 0 {
		return errors.New("cannot give up root's capabilities; remove SecureBits from the service")
	}
	return nil
}

// groupsOf returns the groups of the user's first process that is wholly in their
// hands. They are rights that the user has, whichever directory or PAM module
// gave them. The files in /proc/PID of any other process, such as a set-uid one,
// are root's; see proc_pid(5).
func groupsOf(user int) (group int, groups []int, err error) {
	for _, pid := range slices.Sorted(slices.Values(processIDs())) {
		if ids, ok := readCredentials(pid, user); ok {
			return ids.gids[0], ids.groups, nil
		}
	}
	return 0, nil, errLoggedOut
}
