package workingset

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"sublet/internal/host/proc"
)

// databases are the files that an agent keeps open with SQLite.
var databases = []string{"history.db", "queue.db", "commands.db"}

// mayBeOwnDatabase reports whether a file must not be opened. To close any descriptor of a
// file drops all of the process's record locks on it (see fcntl(2)), and other processes
// would then discard a log that is in use. It goes by the name, since the agent may open a
// database at any moment.
func mayBeOwnDatabase(n node, name string) bool {
	// A number may be that of another process's descriptor.
	if strings.Trim(name, "0123456789") == "" {
		name = filepath.Base(proc.Of(os.Getpid()).Link("fd/" + strconv.Itoa(n.fd)))
	}
	return slices.Contains(databases, strings.TrimSuffix(name, "-shm"))
}
