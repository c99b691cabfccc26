// Package servers keeps a job apart from the servers that programs start for each user.
//
// A job that starts such a server freezes it for the owner too, and one that joins the
// owner's hands it work that no freeze reaches.
package servers

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// socketRoot is short, because a socket's path holds about 100 bytes. Unlike the user's
// runtime folder, it outlasts a log-out.
const socketRoot = "/tmp"

// Folder holds the sockets of one job's servers.
type Folder string

// NewFolder makes a folder for a job that runs as the given user.
func NewFolder(uid int) (Folder, error) {
	dir, err := os.MkdirTemp(socketRoot, "sublet-job-")
	if err == nil && uid != os.Geteuid() {
		err = os.Lchown(dir, uid, -1)
	}
	if err != nil {
		Folder(dir).Remove()
		return "", fmt.Errorf("make a folder for the job's sockets: %w", err)
	}
	return Folder(dir), nil
}

// Remove is for when the job's last process has gone. It does nothing to the zero Folder.
func (f Folder) Remove() { _ = os.RemoveAll(string(f)) }

// Env returns the environment in which the job has servers of its own. It reads the
// user's settings, so it must be called as the job's user.
func (f Folder) Env(env []string) []string {
	dir := string(f)
	e := environment(slices.Clone(env))
	// Inside a session, these lead to its server whatever else is set.
	e.unset("TMUX", "TMUX_PANE", "STY", "ZELLIJ", "ZELLIJ_SESSION_NAME")
	e.set("TMUX_TMPDIR", dir)
	e.set("SCREENDIR", filepath.Join(dir, "screen"))
	e.set("ZELLIJ_SOCKET_DIR", filepath.Join(dir, "zellij"))
	e.set("GRADLE_OPTS", strings.TrimSpace(e.get("GRADLE_OPTS")+" -Dorg.gradle.daemon.registry.base="+filepath.Join(dir, "gradle")))
	// Two sccache servers must not both write to one local cache.
	e.set("SCCACHE_SERVER_UDS", filepath.Join(dir, "sccache"))
	e.set("SCCACHE_LOCAL_RW_MODE", "READ_ONLY")
	e.wrapSSH(dir)
	return e
}

// environment is a list of NAME=VALUE.
type environment []string

func (e *environment) get(name string) string {
	for _, entry := range *e {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

func (e *environment) unset(names ...string) {
	*e = slices.DeleteFunc(*e, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(names, name)
	})
}

func (e *environment) set(name, value string) {
	e.unset(name)
	*e = append(*e, name+"="+value)
}
