package retire

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"sublet/internal/agent/pool"
	"sublet/internal/agent/store"
	"sublet/internal/host/guest"
	"sublet/internal/host/proc"
)

// exitPatience is the time that an agent has to end its guest and restore, and that
// a keeper has to end its guest.
const exitPatience = time.Minute

type role int

const (
	agent role = iota + 1
	engineKeeper
	guestKeeper
)

// locks are the files in a state folder that each role holds a lock on.
var locks = map[string]role{store.LockFile: agent, pool.KeeperLock: engineKeeper}

// holder is one of sublet's processes, with a state folder that it has.
type holder struct {
	pid  int
	role role
	// link is the descriptor under /proc by which it holds the folder, and name is the
	// file in the folder that this leads to.
	link, dir, name string
}

// findHolders looks through the processes that this user may inspect.
func findHolders() ([]holder, error) {
	all, err := proc.List()
	var found []holder
	for _, p := range all {
		if link := guest.KeptFolder(p.PID); link != "" {
			if dir, err := os.Readlink(link); err == nil {
				found = append(found, holder{p.PID, guestKeeper, link, dir, "."})
			}
		} else if p.PID != os.Getpid() {
			found = append(found, lockedFolders(p.PID)...)
		}
	}
	return found, err
}

func lockedFolders(pid int) (found []holder) {
	process := fmt.Sprintf("/proc/%d/", pid)
	descriptors, _ := os.ReadDir(process + "fd")
	for _, fd := range descriptors {
		link := process + "fd/" + fd.Name()
		path, _ := os.Readlink(link)
		dir, name := filepath.Dir(path), filepath.Base(path)
		if locks[name] == 0 {
			continue
		}
		// A backup may have the file open too, but holds no lock on it.
		if info, _ := os.ReadFile(process + "fdinfo/" + fd.Name()); strings.Contains(string(info), "FLOCK") {
			found = append(found, holder{pid, locks[name], link, dir, name})
		}
	}
	return found
}

// holds compares files and not paths, since a container's paths may equal ours.
func (h holder) holds(dir string) bool {
	ours, err := os.Stat(filepath.Join(dir, h.name))
	if err != nil {
		return false
	}
	theirs, err := os.Stat(h.link)
	return err == nil && os.SameFile(ours, theirs)
}

// endProcesses ends the agent, and then a guest that it or an earlier one has left.
func (o *Outcome) endProcesses() error {
	return errors.Join(
		o.end(agent, "Stopped the agent, process %d, and the command that it ran, if any."),
		o.end(guestKeeper, "Ended the guest that was left frozen with its keeper, process %d."))
}

// endEngineKeeper is for one that is slow to take its dismissal, and would close the
// engine again.
func (o *Outcome) endEngineKeeper() error {
	return o.end(engineKeeper, "Stopped the engine's keeper, process %d.")
}

// end gives the folder's processes of one role SIGTERM, and waits for them to go. One
// that stays is killed, unless it is all that could still thaw a guest.
func (o *Outcome) end(r role, sentence string) error {
	all, err := findHolders()
	for _, h := range slices.DeleteFunc(all, func(h holder) bool { return h.role != r || !h.holds(o.StateDir) }) {
		// It may have been stopped with Ctrl-Z.
		gone := h.signal(o.StateDir, syscall.SIGTERM, syscall.SIGCONT) || r != guestKeeper && h.signal(o.StateDir, syscall.SIGKILL)
		if gone {
			o.Undone = append(o.Undone, fmt.Sprintf(sentence, h.pid))
		} else {
			err = errors.Join(err, fmt.Errorf("process %d has not ended within %v of SIGTERM", h.pid, exitPatience))
		}
	}
	return err
}

// signal reports whether the process then lets go of the folder in time.
func (h holder) signal(dir string, signals ...syscall.Signal) bool {
	for _, signal := range signals {
		if h.holds(dir) {
			_ = syscall.Kill(h.pid, signal)
		}
	}
	for deadline := time.Now().Add(exitPatience); h.holds(dir); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

func isForeign(dir string) bool {
	var folder syscall.Stat_t
	return syscall.Stat(dir, &folder) == nil && int(folder.Uid) != os.Geteuid()
}
