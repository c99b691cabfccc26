package dirs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"syscall"

	"sublet/internal/host/statefile"
)

// FindStateDir returns this machine's state folder under a state home, or the one that
// ClaimStateDir would take. It writes nothing.
//
// Machines may share a state home over a network, but SQLite's write-ahead log needs
// all users of a database on one host. So the first machine has the state home itself,
// and each later one has a folder below it.
func FindStateDir(home string) (string, error) {
	if home == systemStateHome {
		return home, nil
	}
	return thisMachine(home).find(home, nil)
}

// ClaimStateDir is FindStateDir for a command that stores something: it records the
// folder as this machine's. The name is the one under which the machine reports to a
// hub, or empty if it is not known to.
func ClaimStateDir(home, name string) (string, error) {
	if home == systemStateHome {
		return home, nil
	}
	var taken []string
	if isEnrolledAsAnother(home, name) {
		taken = []string{home}
	}
	return thisMachine(home).claim(home, taken)
}

func (m machine) claim(home string, taken []string) (string, error) {
	for {
		dir, err := m.find(home, taken)
		if err != nil {
			return "", err
		}
		path := filepath.Join(dir, machineFile)
		switch err := statefile.Create(path, m); {
		case err == nil:
			return dir, nil
		case !exists(dir, machineFile):
			return "", fmt.Errorf("cannot make the state folder: %w; choose another with --state-dir", err)
		}
		stored, err := readMachine(dir)
		if err != nil {
			return "", err
		}
		if m.is(stored) || m.replaces(stored) {
			m.update(path, stored)
			return dir, nil
		}
		// Another machine has just taken it, which a cached listing may not show yet.
		taken = append(taken, dir)
	}
}

// update follows each change to the machine, so that they do not add up to another.
// The stored record still serves if the disk is full.
func (m machine) update(path string, stored machine) {
	if len(m.Adapters) == 0 && m.is(stored) {
		m.Adapters = stored.Adapters
	}
	if !reflect.DeepEqual(m, stored) {
		_ = statefile.Write(path, m)
	}
}

// find returns the folder that is recorded as the machine's, or else a free one that is
// not among taken.
func (m machine) find(home string, taken []string) (string, error) {
	var (
		inherited  string
		unreadable error
	)
	for _, dir := range StateDirs(home) {
		switch stored, err := readMachine(dir); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			unreadable = err
		case m.is(stored):
			return dir, nil
		default:
			taken = append(taken, dir)
			if inherited == "" && m.replaces(stored) && !isUsedElsewhere(dir) {
				inherited = dir
			}
		}
	}
	switch {
	case unreadable != nil:
		return "", unreadable
	case inherited != "":
		return inherited, nil
	case !slices.Contains(taken, home) && !isUsedElsewhere(home):
		return home, nil
	}
	named := filepath.Join(home, machinesFolder, m.folderName())
	dir := named
	for n := 2; slices.Contains(taken, dir); n++ {
		dir = fmt.Sprintf("%s-%d", named, n)
	}
	return dir, nil
}

// folderName is the host name, which the kernel lets hold any byte.
func (m machine) folderName() string {
	return regexp.MustCompile(`^[.-]|^$|[^\w.-]`).ReplaceAllString(m.Host, "_")
}

// readMachine fails with fs.ErrNotExist if the folder is unclaimed, or cannot be entered.
func readMachine(dir string) (m machine, err error) {
	path := filepath.Join(dir, machineFile)
	switch info, err := os.Lstat(path); {
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.ENOTDIR):
		return m, fs.ErrNotExist
	case err != nil:
		return m, err
	case !info.Mode().IsRegular() || info.Size() > maxMachineFileBytes:
		return m, fmt.Errorf("%s is not sublet's; remove it, or name a folder with --state-dir", path)
	}
	if err := statefile.Read(path, machineVersion, &m); err != nil {
		return m, fmt.Errorf("cannot tell which state folder is this machine's: %w; remove that file, or name a folder with --state-dir", err)
	}
	return m, nil
}

// isEnrolledAsAnother reports whether a shared folder has the hub's token of another
// machine, which could not enrol again without it.
func isEnrolledAsAnother(dir, name string) bool {
	var member struct{ Machine string }
	return name != "" && !isOnLocalDisk(dir) && statefile.Read(filepath.Join(dir, "hub.json"), 1, &member) == nil &&
		member.Machine != "" && member.Machine != name
}

// UnclaimedStateHome returns the state home if dir is this machine's folder below it,
// and no machine has claimed the state home itself. What an older sublet recorded
// there may then be this machine's.
func UnclaimedStateHome(dir string) (home string, found bool) {
	home = StateHome()
	return home, dir != home && !exists(home, machineFile) && dir == DefaultStateDir()
}

const maxMachineFileBytes = 64 << 10
