package guest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"sublet/internal/host/proc"
)

const (
	// scopeLeaf is the guest's cgroup inside a scope. The scope's own files are
	// systemd's to write.
	scopeLeaf = "guest"
	// zswapLimit is set to zero, which sends the guest's pages straight to disk.
	// It came with memory.reclaim, in Linux 5.19.
	zswapLimit = "memory.zswap.max"
)

// cgroup is a groupID on Linux: the folder of a cgroup v2 that sublet made for a guest, or "".
type cgroup = groupID

func unified() bool {
	var fs unix.Statfs_t
	return unix.Statfs(proc.CgroupRoot, &fs) == nil && fs.Type == unix.CGROUP2_SUPER_MAGIC
}

// cgroupOf returns the folder of pid's cgroup, or "".
func cgroupOf(pid int) string {
	for line := range strings.Lines(proc.Of(pid).Read("cgroup")) {
		if path, ok := strings.CutPrefix(line, "0::"); ok && !strings.HasPrefix(path, "/..") {
			return filepath.Join(proc.CgroupRoot, strings.TrimSuffix(path, "\n"))
		}
	}
	return ""
}

// delegated reports whether the cgroup at dir was given to this user. That root
// can write to it means nothing, so root needs the mark that systemd leaves.
func delegated(dir string) bool {
	if dir == "" || unix.Access(dir, unix.W_OK) != nil || unix.Access(dir+"/cgroup.procs", unix.W_OK) != nil {
		return false
	}
	for _, name := range []string{"trusted.delegate", "user.delegate"} {
		var mark [1]byte
		if n, err := unix.Getxattr(dir, name, mark[:]); err == nil && n == 1 && mark[0] == '1' {
			return true
		}
	}
	var st unix.Stat_t
	return os.Geteuid() != 0 && unix.Stat(dir, &st) == nil && int(st.Uid) == os.Geteuid()
}

// moveToCgroup moves pid into a new cgroup, if one is delegated or systemd gives one.
func moveToCgroup(pid int) cgroup {
	if !unified() {
		return ""
	}
	if scope, err := guestScope(pid); err == nil {
		c, err := newCgroup(filepath.Join(scope, scopeLeaf), pid)
		if err == nil {
			// The scope may lack the controller; hasMemory tells.
			_ = writeControl(scope+"/cgroup.subtree_control", "+memory")
			_ = c.write(zswapLimit, "0")
			return c
		}
	}
	if own := cgroupOf(os.Getpid()); delegated(own) {
		c, _ := newCgroup(filepath.Join(own, fmt.Sprintf("sublet-guest-%d", pid)), pid)
		return c
	}
	return ""
}

func newCgroup(dir string, pid int) (cgroup, error) {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return "", err
	}
	c := cgroup(dir)
	err := c.thaw()
	if err == nil {
		err = c.write("cgroup.procs", strconv.Itoa(pid))
	}
	if err != nil {
		c.remove()
		return "", err
	}
	return c, nil
}

func (c cgroup) path(name string) string { return filepath.Join(string(c), name) }

func (c cgroup) write(name, value string) error {
	if c == "" {
		return errors.New("the guest has no cgroup")
	}
	return writeControl(c.path(name), value)
}

func (c cgroup) has(name string) bool { return c != "" && unix.Access(c.path(name), unix.W_OK) == nil }

func (c cgroup) hasMemory() bool { return c.has("memory.high") }

func (c cgroup) holds(pid int) bool { return strings.HasPrefix(cgroupOf(pid)+"/", string(c)+"/") }

func (c cgroup) frozen() bool { return proc.Counters(c.path("cgroup.events"))["frozen"] == 1 }

// freeze waits a bounded time. No thread returns to its own code after the
// write, but each must be scheduled before the kernel calls the cgroup frozen.
func (c cgroup) freeze() error {
	if err := c.write("cgroup.freeze", "1"); err != nil {
		return err
	}
	if c.frozen() {
		return nil
	}
	c.setIdle(false)
	defer c.setIdle(true)
	for began := time.Now(); !c.frozen() && time.Since(began) < pendingTimeout; {
		time.Sleep(freezePause)
	}
	return nil
}

func (c cgroup) thaw() error { return c.write("cgroup.freeze", "0") }

// kill is only a shortcut, which kernels before 5.14 lack.
func (c cgroup) kill() {
	_ = c.write("cgroup.kill", "1")
	c.setIdle(false)
}

// setIdle moves the guest's scope between the lowest and the highest weight.
// It goes round systemd, which would have to be scheduled and asked first.
func (c cgroup) setIdle(idle bool) {
	if filepath.Base(string(c)) != scopeLeaf {
		return
	}
	if !idle {
		_ = c.write("../cpu.idle", "0")
		_ = c.write("../cpu.weight", "10000")
	} else if c.write("../cpu.idle", "1") != nil {
		_ = c.write("../cpu.weight", "1")
	}
}

// limit sets memory.high. Passing memory.max would have the guest killed.
func (c cgroup) limit(bytes int64) error {
	if bytes == noLimit {
		return c.write("memory.high", "max")
	}
	return c.write("memory.high", strconv.FormatInt(bytes, 10))
}

// charged returns all the memory that is charged to the cgroup, if the kernel counts any.
func (c cgroup) charged() int64 { return c.count("memory.current") }

func (c cgroup) swapped() int64 { return c.count("memory.swap.current") }

func (c cgroup) count(name string) int64 {
	if c == "" {
		return 0
	}
	return proc.Number(proc.Value(c.path(name)))
}

// swap returns the swap that the cgroup's processes meet, also if c is "".
func (c cgroup) swap() swap { return readSwap(c.has(zswapLimit)) }

func (c cgroup) remove() {
	if c != "" {
		_ = unix.Rmdir(string(c))
	}
}

func hasController(dir, name string) bool {
	return slices.Contains(strings.Fields(proc.Value(dir+"/cgroup.controllers")), name)
}
