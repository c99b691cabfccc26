package locks

import (
	"slices"
	"strings"

	"sublet/internal/host/proc"
)

// held returns the locks with which some processes keep others out.
func held(pids []int) (locks []lock) {
	for _, pid := range pids {
		locks = append(locks, onOpenFiles(proc.Of(pid))...)
		locks = append(locks, ofGit(proc.Of(pid))...)
	}
	return locks
}

// onOpenFiles goes by each descriptor's own list of POSIX, OFD and flock locks; see
// proc_pid_fdinfo(5). The system's list does not say who has an OFD lock, nor who has
// inherited a flock.
func onOpenFiles(p proc.Dir) (locks []lock) {
	paths := map[string]string{}
	var logged []string
	for fd, path := range p.OpenFiles() {
		// Nobody can open a deleted file to wait for it.
		if !strings.HasPrefix(path, "/") || strings.HasSuffix(path, " (deleted)") {
			continue
		}
		paths[fd] = path
		if database, ok := strings.CutSuffix(path, "-shm"); ok {
			logged = append(logged, database)
		}
	}
	for fd, path := range paths {
		// A connection to a database in WAL mode has read locks on it and its index for
		// as long as it is open. They keep out neither readers nor writers.
		database := strings.TrimSuffix(path, "-shm")
		inWAL := slices.Contains(logged, database)
		if inWAL {
			path = database
		}
		for line := range strings.Lines(p.Read("fdinfo/" + fd)) {
			if holding, shared, ok := parseLock(line); ok && (!inWAL || !shared) {
				locks = append(locks, lock{path, holding})
			}
		}
	}
	return locks
}

// parseLock reads a line such as "lock: 1: POSIX ADVISORY WRITE 359 00:13:11691 0 EOF".
// It passes over a lease, which the kernel breaks for whoever waits.
func parseLock(line string) (holding string, shared, ok bool) {
	words := strings.Fields(line)
	if len(words) != 9 || words[0] != "lock:" || !slices.Contains([]string{"POSIX", "OFDLCK", "FLOCK"}, words[2]) {
		return "", false, false
	}
	return strings.Join(words[2:], " "), words[4] == "READ", true
}
