package proc

import (
	"os"
	"slices"
	"strings"
)

// Runnable reports whether any thread runs, or waits for a processor or a disk.
func (d Dir) Runnable() bool {
	threads, _ := os.ReadDir(d.Path("task"))
	return slices.ContainsFunc(threads, func(thread os.DirEntry) bool {
		state := d.Field("task/"+thread.Name()+"/status", "State")
		return len(state) > 0 && (state[0] == "R" || state[0] == "D")
	})
}

// Sockets says what a process's Unix and TCP sockets are doing.
type Sockets struct {
	// Listening is set if one accepts connections, and Connected if one has a TCP peer.
	Listening, Connected bool
}

// Sockets reads the tables of proc_net(5).
func (d Dir) Sockets() (found Sockets) {
	held := map[string]bool{}
	for _, target := range d.OpenFiles() {
		if inode, ok := strings.CutPrefix(target, "socket:["); ok {
			held[strings.TrimSuffix(inode, "]")] = true
		}
	}
	if len(held) == 0 {
		return found
	}
	// The fourth column has a Unix socket's flags, and a TCP socket's state.
	const accepts, listens, established = "00010000", "0A", "01"
	for table, inodeColumn := range map[string]int{"net/unix": 6, "net/tcp": 9, "net/tcp6": 9} {
		for line := range strings.Lines(d.Read(table)) {
			if words := strings.Fields(line); len(words) > inodeColumn && held[words[inodeColumn]] {
				found.Listening = found.Listening || words[3] == accepts || words[3] == listens
				found.Connected = found.Connected || words[3] == established
			}
		}
	}
	return found
}
