package hooks

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"path"
	"path/filepath"
	"strconv"
	"strings"
)

const cgroupRoot = "/sys/fs/cgroup"

// source is one way to find the site's jobs. Exactly one field is set.
type source struct {
	// user is not root, so zero means none.
	user    int
	cgroup  string
	pidFile string
}

// parseSource reads user:NAME, cgroup:PATH or children:PIDFILE. It refuses those
// that would plainly take in the owner's or the system's processes.
func parseSource(text string) (source, error) {
	kind, value, _ := strings.Cut(text, ":")
	switch {
	case value == "":
	case kind == "user":
		return parseUser(value)
	case kind == "cgroup":
		group := path.Clean("/" + strings.TrimPrefix(value, cgroupRoot))
		if group == "/" || group == "/user.slice" || group == "/system.slice" {
			return source{}, fmt.Errorf("the cgroup %s holds more than the site's jobs; name one below it", group)
		}
		return source{cgroup: cgroupRoot + group}, nil
	case kind == "children":
		file, err := filepath.Abs(value)
		return source{pidFile: file}, err
	}
	return source{}, fmt.Errorf("cannot use %q; write user:NAME, cgroup:PATH or children:PIDFILE", text)
}

func parseUser(name string) (source, error) {
	if account, err := user.Lookup(name); err == nil {
		name = account.Uid
	}
	uid, err := strconv.ParseUint(name, 10, 32)
	switch {
	case err != nil:
		return source{}, fmt.Errorf("there is no user %q in /etc/passwd; for an account kept elsewhere, give its number", name)
	case uid == 0 || int(uid) == os.Geteuid():
		return source{}, errors.New("the jobs need an account of their own, which is neither root's nor the agent's")
	}
	return source{user: int(uid)}, nil
}
