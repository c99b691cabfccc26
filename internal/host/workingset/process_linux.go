package workingset

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
)

// process is one of the owner's processes.
type process struct {
	pid     int
	started uint64
	// session marks a part of the desktop itself.
	session bool
	// ran is when it last had a processor, in milliseconds since boot, or zero.
	ran float64
}

// byNeed puts the desktop first, and then the programs that ran last.
func byNeed(a, b process) int {
	if a.session != b.session {
		if a.session {
			return -1
		}
		return 1
	}
	return cmp.Or(cmp.Compare(b.ran, a.ran), cmp.Compare(b.started, a.started), cmp.Compare(a.pid, b.pid))
}

// isSession reports whether a program must run before the owner can see or
// unlock anything. The kernel cuts names to 15 bytes.
func isSession(name string) bool {
	switch name {
	case "Xorg", "X", "Xwayland", "gnome-shell", "mutter", "kwin_wayland", "kwin_x11", "plasmashell",
		"sway", "Hyprland", "niri", "labwc", "wayfire", "weston", "cosmic-comp", "cinnamon", "xfwm4", "marco", "i3",
		"kscreenlocker_g", "swaylock", "hyprlock", "i3lock", "xscreensaver", "light-locker", "xfce4-screensav",
		"cinnamon-screen", "mate-screensave", "dbus-daemon", "dbus-broker", "ibus-daemon", "fcitx5":
		return true
	}
	return false
}

// owns reports whether a user's processes are the owner's. By the convention
// of login.defs(5), people's ids start at 1000.
func (h *host) owns(uid int) bool {
	const firstPerson, nobody = 1000, 65534
	if len(h.users) > 0 {
		return slices.Contains(h.users, uid)
	}
	return uid == h.uid || h.uid == 0 && uid >= firstPerson && uid != nobody
}

func (h *host) stat(pid int) (procfs.ProcStat, error) {
	p, err := h.proc.Proc(pid)
	if err != nil {
		return procfs.ProcStat{}, err
	}
	return p.Stat()
}

// field returns the first word after the colon on a line of a file in /proc/PID.
func field(pid int, file, key string) string {
	_, rest, _ := strings.Cut(readSetting(procPath(pid, file)), "\n"+key)
	_, rest, _ = strings.Cut(rest, ":")
	for word := range strings.FieldsSeq(rest) {
		return word
	}
	return ""
}

// identify describes a process. It reports false for one that has no memory,
// or that was not named and is not the owner's.
func (h *host) identify(pid int, named bool) (process, bool) {
	if uid, err := strconv.Atoi(field(pid, "status", "Uid")); !named && (err != nil || !h.owns(uid)) {
		return process{}, false
	}
	stat, err := h.stat(pid)
	if err != nil || stat.VSize == 0 {
		return process{}, false
	}
	ran, _ := strconv.ParseFloat(field(pid, "sched", "se.exec_start"), 64)
	return process{pid: pid, started: stat.Starttime, session: isSession(stat.Comm), ran: ran}, true
}

// heldFile is a file that a process maps or holds open.
type heldFile struct {
	// key is the same for the same file in different processes.
	key  string
	path string
	// mapped is the pages that processes have in their page tables. It is all
	// that can be known of a file whose cache is hidden, such as a library.
	mapped spans
}

// holdings is what one process has in memory.
type holdings struct {
	memory []memory
	files  []heldFile
}

const deletedSuffix = " (deleted)"

// survey finds a process's memory and files. It touches none of the files.
func (h *host) survey(p *pulse, proc process) (holdings, error) {
	table, err := h.openPagemap(proc.pid, proc.started)
	if err != nil {
		return holdings{}, err
	}
	defer table.close()
	mappings, err := h.readMappings(p, proc.pid, "smaps")
	if err != nil {
		return holdings{}, err
	}
	var held holdings
	var private spans
	root := rootOf(proc.pid)
	opened, unnamed := openFiles(p, proc.pid, root)
	for _, m := range mappings {
		if m.special || !m.readable || m.end > maxPage {
			continue
		}
		var t pageTable
		if m.resident > 0 {
			if t, err = table.read(p, m.span, m.resident); err != nil {
				return holdings{}, err
			}
		}
		for _, s := range t.private {
			private = private.with(s)
		}
		switch {
		case m.inode == 0:
		case strings.HasPrefix(m.path, "/") && !strings.HasSuffix(m.path, deletedSuffix):
			key := m.device + " " + strconv.FormatUint(m.inode, 10) + " " + m.path
			held.files = append(held.files, heldFile{key, root + m.path, t.shared.shifted(m.offset - m.start)})
		case !slices.Contains(unnamed, unnamedFile{m.path, m.inode}):
			held.addMemory(proc, m.inode, t.shared)
		}
	}
	held.addMemory(proc, 0, private)
	held.files = append(held.files, opened...)
	return held, nil
}

func (held *holdings) addMemory(proc process, inode uint64, pages spans) {
	for want := range pages.chunks(maxPartPages) {
		held.memory = append(held.memory, memory{pid: proc.pid, started: proc.started, inode: inode, want: want})
	}
}

// rootOf returns the prefix that a process's paths need. A Flatpak, a snap or a
// container has mounts of its own.
func rootOf(pid int) string {
	ours, _ := os.Readlink("/proc/self/ns/mnt")
	if theirs, err := os.Readlink(procPath(pid, "ns/mnt")); err == nil && theirs != ours {
		return procPath(pid, "root")
	}
	return ""
}

// unnamedFile is a deleted file or a memfd, as /proc shows it.
type unnamedFile struct {
	path  string
	inode uint64
}

// openFiles lists the files that a process holds open. Those without a name are
// reached through their descriptor, which ptrace_scope does not forbid.
func openFiles(p *pulse, pid int, root string) (files []heldFile, unnamed []unnamedFile) {
	entries, _ := os.ReadDir(procPath(pid, "fd"))
	for _, entry := range entries {
		if !p.beat() {
			break
		}
		link := procPath(pid, "fd/"+entry.Name())
		target, _ := os.Readlink(link)
		switch {
		case !strings.HasPrefix(target, "/"), strings.HasPrefix(target, "/proc/"):
		case strings.HasSuffix(target, deletedSuffix):
			inode, _ := strconv.ParseUint(field(pid, "fdinfo/"+entry.Name(), "ino"), 10, 64)
			unnamed = append(unnamed, unnamedFile{target, inode})
			files = append(files, heldFile{key: link, path: link})
		default:
			files = append(files, heldFile{key: root + target, path: root + target})
		}
	}
	return files, unnamed
}
