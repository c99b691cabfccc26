package sensor

import (
	"cmp"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"sublet/internal/host/proc"
	"sublet/internal/model/user"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// machine is where the sensors look. Tests move its root and set its variables.
type machine struct {
	root   string
	getenv func(string) string
	// isGuest is true of service accounts' processes too.
	isGuest func(pid int) bool
	service []user.ID
	role    Role
}

func (m machine) path(name string) string { return filepath.Join(m.root, name) }

func (m machine) runtimeDir(uid int) string {
	if dir := m.getenv("XDG_RUNTIME_DIR"); dir != "" && uid == os.Getuid() {
		return dir
	}
	return m.path("/run/user/" + strconv.Itoa(uid))
}

// container names the container that this process runs in, or returns nothing.
func (m machine) container() string {
	if kind := cmp.Or(m.getenv("container"), proc.Value(m.path("/run/systemd/container"))); kind != "" {
		return kind
	}
	switch {
	case exists(m.path("/run/.containerenv")):
		return "podman"
	case exists(m.path("/.flatpak-info")):
		return "flatpak"
	case m.isHost():
		// A machine that boots from an exported image keeps Docker's marker.
		return ""
	case exists(m.path("/.dockerenv")):
		return "docker"
	case m.getenv("KUBERNETES_SERVICE_HOST") != "":
		return "kubernetes"
	}
	return ""
}

// isHost reports whether this process is in the kernel's first PID namespace,
// whose inode number is fixed, and has the same root folder as its init.
func (m machine) isHost() bool {
	if ns, _ := os.Readlink(m.path("/proc/self/ns/pid")); ns != "pid:[4026531836]" {
		return false
	}
	own := m.rootMount(os.Getpid())
	return own != "" && own == m.rootMount(1)
}

func (m machine) rootMount(pid int) string {
	table, err := procfs.NewFS(m.path("/proc"))
	if err != nil {
		return ""
	}
	mounts, _ := table.GetProcMounts(pid)
	root := ""
	for _, mount := range mounts {
		if mount.MountPoint == "/" {
			root = mount.MajorMinorVer + mount.Root
		}
	}
	return root
}

// bootTime counts the time asleep too.
func bootTime() time.Time {
	var up unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &up) // Failing, it makes boot now, which lends nothing early.
	return time.Now().Round(0).Add(-time.Duration(up.Nano()))
}

// dial connects to a local socket. A socket that is missing or that nobody
// listens on is gone, which is not the same as broken.
func dial(f *feed, path string) (*net.UnixConn, error) {
	conn, err := new(net.Dialer).DialContext(f.ctx, "unix", path)
	switch {
	case nobodyListens(err):
		return nil, gone("nothing listens on %s", path)
	case errors.Is(err, fs.ErrPermission):
		return nil, broken("run sublet as that session's user", "no permission to connect to %s", path)
	case err != nil:
		return nil, err
	}
	return conn.(*net.UnixConn), nil
}

func nobodyListens(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ECONNREFUSED)
}

// entries returns the paths in a folder whose names match a pattern.
func entries(dir, pattern string) []string {
	list, _ := os.ReadDir(dir)
	var paths []string
	for _, entry := range list {
		if ok, _ := filepath.Match(pattern, entry.Name()); ok {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// ownerOf returns the uid that owns a file, or -1.
func ownerOf(path string) int {
	var stat syscall.Stat_t
	if syscall.Stat(path, &stat) != nil {
		return -1
	}
	return int(stat.Uid)
}
