// Package space accounts for the room that a job's files take: on a disk, where the owner
// must still be able to save, and on tmpfs, where they are memory.
//
// The kernel does not record who wrote a file. So a job is charged with what it is seen
// to have open, and with more only as far as its own counters explain it.
package space

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"sublet/internal/host/proc"
)

// localTypes are the file systems that can be asked for their room with no risk of a hang.
var localTypes = []string{"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "jfs", "vfat", "exfat", "ntfs3", "overlay", "ecryptfs", "tmpfs"}

// mount is a place where a file system shows.
type mount struct {
	point, device string
	local, tmpfs  bool
}

// mounts returns this process's mounts, later ones first.
func mounts() (all []mount) {
	list, _ := procfs.GetMounts()
	// The kernel writes these four characters in octal; see proc_pid_mountinfo(5).
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	for _, m := range slices.Backward(list) {
		point := unescape.Replace(m.MountPoint)
		_, writable := m.Options["rw"]
		// A later mount hides an earlier one at the same point.
		if !slices.ContainsFunc(all, func(later mount) bool { return later.point == point }) {
			all = append(all, mount{point, m.MajorMinorVer, writable && slices.Contains(localTypes, m.FSType), m.FSType == "tmpfs"})
		}
	}
	return all
}

// mountOf finds a path's mount from its text alone.
func mountOf(all []mount, path string) (found mount) {
	for _, m := range all {
		if len(m.point) > len(found.point) && strings.HasPrefix(path+"/", strings.TrimSuffix(m.point, "/")+"/") {
			found = m
		}
	}
	return found
}

// room returns the size of a file system, and the bytes that an ordinary user can still have.
func room(point string) (total, free int64) {
	var s unix.Statfs_t
	if unix.Statfs(point, &s) != nil {
		return 0, 0
	}
	return int64(s.Blocks) * int64(s.Frsize), int64(s.Bavail) * int64(s.Frsize) //nolint:unconvert // The types vary by processor.
}

// fileID is as a line of proc_pid_maps(5) has it.
type fileID struct {
	major, minor uint32
	inode        uint64
}

// file is a regular file.
type file struct {
	id    fileID
	path  string
	uid   uint32
	bytes int64
	// born is when it was made, or else when it last changed.
	born, changed time.Time
}

// clockSlack covers the coarse clock by which the kernel stamps files.
const clockSlack = 20 * time.Millisecond

func statFile(path string, flags int) (f file, regular bool) {
	var s unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, flags|unix.AT_STATX_DONT_SYNC, unix.STATX_BASIC_STATS|unix.STATX_BTIME, &s) != nil {
		return file{}, false
	}
	if s.Mask&unix.STATX_BTIME == 0 {
		s.Btime = s.Ctime
	}
	return file{
		id: fileID{s.Dev_major, s.Dev_minor, s.Ino}, path: path, uid: s.Uid, bytes: int64(s.Blocks) * 512,
		born: time.Unix(s.Btime.Sec, int64(s.Btime.Nsec)), changed: time.Unix(s.Ctime.Sec, int64(s.Ctime.Nsec)),
	}, s.Mode&unix.S_IFMT == unix.S_IFREG
}

// beingWritten returns the files that some processes have open for writing, deleted or not.
func beingWritten(pids []int) map[fileID]file {
	files := map[fileID]file{}
	for _, pid := range pids {
		p := proc.Of(pid)
		for fd, path := range p.OpenFiles() {
			// The link's own mode says how the file was opened; see proc_pid_fd(5).
			var link unix.Stat_t
			if !strings.HasPrefix(path, "/") || unix.Lstat(p.Path("fd/"+fd), &link) != nil || link.Mode&unix.S_IWUSR == 0 {
				continue
			}
			if f, regular := statFile(p.Path("fd/"+fd), 0); regular {
				f.path = path
				files[f.id] = f
			}
		}
	}
	return files
}

// counter adds up the growth of a number that each process has for itself and the
// children that it has waited for.
type counter struct{ last int64 }

func (c *counter) update(pids []int, read func(pid int) int64) (growth int64) {
	var sum int64
	for _, pid := range pids {
		sum += read(pid)
	}
	growth = max(sum-c.last, 0)
	c.last = sum
	return growth
}

// written counts the bytes of all calls to write, and stored those that are bound for a
// disk; see proc_pid_io(5).
func written(pid int) int64 { return int64(proc.Of(pid).Count("io", "wchar")) }
func stored(pid int) int64  { return int64(proc.Of(pid).Count("io", "write_bytes")) }

// parseMapping reads the file from the first line of a mapping in proc_pid_smaps(5).
func parseMapping(words []string) (id fileID, ok bool) {
	if len(words) < 5 {
		return id, false
	}
	majorText, minorText, _ := strings.Cut(words[3], ":")
	major, errMajor := strconv.ParseUint(majorText, 16, 32)
	minor, errMinor := strconv.ParseUint(minorText, 16, 32)
	inode, errInode := strconv.ParseUint(words[4], 10, 64)
	return fileID{uint32(major), uint32(minor), inode}, errMajor == nil && errMinor == nil && errInode == nil
}
