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

// socketTables says, for the tables of proc_net(5), which value in which column marks a
// listening socket, and which column has its inode.
var socketTables = []struct {
	file, listening string
	column, inode   int
}{{"net/unix", "00010000", 3, 6}, {"net/tcp", "0A", 3, 9}, {"net/tcp6", "0A", 3, 9}}

// Listens reports whether the process has a Unix or TCP socket that accepts connections.
func (d Dir) Listens() bool {
	held := map[string]bool{}
	for _, target := range d.OpenFiles() {
		if inode, ok := strings.CutPrefix(target, "socket:["); ok {
			held[strings.TrimSuffix(inode, "]")] = true
		}
	}
	if len(held) == 0 {
		return false
	}
	for _, table := range socketTables {
		for line := range strings.Lines(d.Read(table.file)) {
			if words := strings.Fields(line); len(words) > table.inode && words[table.column] == table.listening && held[words[table.inode]] {
				return true
			}
		}
	}
	return false
}
