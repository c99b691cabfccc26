//go:build vm

package workingset

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"sublet/internal/host/proc"
	"sublet/internal/model/health"
	"sublet/test/testenv"
)

// needGuest keeps tests that change the kernel's settings off any real machine.
func needGuest(t *testing.T) {
	t.Helper()
	if os.Getenv("SUBLET_VM") == "" {
		t.Skip("run this through test/vm/run")
	}
}

func set(t *testing.T, path, value string) {
	before := proc.Value(path)
	check(os.WriteFile(path, []byte(value), 0))
	t.Cleanup(func() { _ = os.WriteFile(path, []byte(before), 0) })
}

func dropCaches() {
	unix.Sync()
	check(os.WriteFile("/proc/sys/vm/drop_caches", []byte("3"), 0))
}

func mustRun(t *testing.T, name string, args ...string) string {
	t.Helper()
	out, err := exec.Command(name, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", name, err, out)
	}
	return strings.TrimSpace(string(out))
}

// swapOut returns once the program's memory is on the swap device alone. Pages
// that have been written stay in the swap cache until they are reclaimed again.
func swapOut(t *testing.T, p *program, group string) {
	reclaim := must(unix.Open(filepath.Join(group, "memory.reclaim"), unix.O_WRONLY|unix.O_CLOEXEC, 0))
	defer unix.Close(reclaim)
	testenv.Eventually(t, "memory to reach swap", func() bool {
		p.do("pageout")
		// This ends with EAGAIN, on which an os.File would wait for ever.
		_, _ = unix.Write(reclaim, []byte("256M"))
		stat := filepath.Join(group, "memory.stat")
		return counter(stat, "anon")+counter(stat, "shmem")+counter(stat, "swapcached") < mib
	})
}

func newGroup(t *testing.T) (string, *syscall.SysProcAttr) {
	group := "/sys/fs/cgroup/sublet-test-" + rand.Text()
	check(os.Mkdir(group, 0o755))
	dir := must(os.Open(group))
	t.Cleanup(func() { _, _ = dir.Close(), os.Remove(group) })
	return group, &syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: int(dir.Fd())}
}

func swappedMemoryComesBack(t *testing.T, h *host) {
	group, attr := newGroup(t)
	p := startProgram(t, attr, "private", "shared", "memfd", "use")
	s := must(h.take(t.Context(), Scope{PIDs: []int{p.pid()}}))
	swapOut(t, p, group)
	without := p.do("use")
	swapOut(t, p, group)
	missing := must(s.Missing(t.Context()))
	r := h.mustRestore(t, s)
	with := p.do("use")
	t.Logf("major faults: %d without restoring, %d with; %+v", without, with, r)
	expect(t, equal("faults without restoring", without > 100, true), equal("a twentieth of them at most", with <= without/20, true),
		equal("all three were missing", missing >= 3*held, true), equal("all three were read", r.ReadBytes >= 3*held, true),
		equal("restored", r.RestoredBytes >= r.WantedBytes/100*99, true))
}

func TestVMMemoryComesBackFromSwap(t *testing.T) {
	needGuest(t)
	onEachKernel(t, swappedMemoryComesBack)
	expect(t, equal("doctor", Checks()[1].Status, health.Works))
}

func TestVMMemoryComesBackFromZswap(t *testing.T) {
	needGuest(t)
	set(t, "/sys/module/zswap/parameters/enabled", "Y")
	before := counter("/proc/vmstat", "zswpin")
	swappedMemoryComesBack(t, must(newHost()))
	expect(t, equal("zswap was used", counter("/proc/vmstat", "zswpin")-before >= 4*held/page(), true))
}

func TestVMMemoryComesBackFromZram(t *testing.T) {
	needGuest(t)
	mustRun(t, "modprobe", "zram")
	device := mustRun(t, "zramctl", "--find", "--size", "256M")
	mustRun(t, "mkswap", device)
	mustRun(t, "swapon", "--priority", "100", device)
	t.Cleanup(func() { mustRun(t, "swapoff", device) })
	swappedMemoryComesBack(t, must(newHost()))
	sectors := strings.Fields(proc.Value("/sys/block/" + filepath.Base(device) + "/stat"))[2]
	expect(t, equal("zram was used", must(strconv.Atoi(sectors))*512 >= 4*held, true))
}

// Root sets the scene, and a copy of the test that is no ancestor of the
// program restores it as the program's user.
func TestVMPtraceScopeLimitsWhatAUserRestores(t *testing.T) {
	needGuest(t)
	const variable, setting = "SUBLET_WARM_SNAPSHOT", "/proc/sys/kernel/yama/ptrace_scope"
	if path := os.Getenv(variable); path != "" {
		r := restore(t, must(Load(path)), Options{})
		refused := skipFor(r.Skipped, protected).Bytes
		can, why := CanRestoreProcesses()
		if proc.Value(setting) == "0" {
			expect(t, equal("can", can, true), equal("refused", refused, 0), equal("read", r.ReadBytes >= 3*held, true))
		} else {
			expect(t, equal("why not", strings.Contains(why, "ptrace_scope is 1"), true), equal("remedy", Checks()[1].Remedy != "", true),
				equal("private and shared are refused", refused >= 2*held, true), equal("the memfd is read", r.ReadBytes >= held, true))
		}
		return
	}
	for _, scope := range []string{"0", "1"} {
		set(t, setting, scope)
		group, attr := newGroup(t)
		attr.Credential = asNobody().Credential
		p := startProgram(t, attr, "private", "shared", "memfd")
		path := filepath.Join(testenv.DiskDir(t), "snapshot")
		check(errors.Join(p.snapshot(t).Save(path), os.Chown(path, nobody, nobody), os.Chown(filepath.Dir(path), nobody, nobody)))
		swapOut(t, p, group)
		rerun(t, "^"+t.Name()+"$", asNobody(), variable+"="+path)
	}
}

// crowded returns a snapshot of 24 evicted files, and their paths in its order.
func crowded(t *testing.T) (*Snapshot, []string) {
	dir := testenv.DiskDir(t)
	data := noise(8 * mib)
	for i := range 24 {
		check(os.WriteFile(filepath.Join(dir, fmt.Sprintf("%02d", i)), data, 0o600))
	}
	s := keep(t, dir)
	evict(t, filesOf(s)...)
	return s, filesOf(s)
}

func expectPartFits(t *testing.T, s *Snapshot, paths []string) {
	r := restore(t, s, Options{})
	t.Logf("%+v", r)
	expect(t, equal("some did not fit", skipFor(r.Skipped, noRoom).Bytes > 0, true), equal("some did", r.RestoredBytes >= 32*mib, true),
		equal("pushed out again", skipFor(r.Skipped, lost).Bytes, 0), equal("the first file", int64(len(inCore(paths[0]))), 8*mib/page()))
}

func TestVMRestoringStopsAtACgroupsLimit(t *testing.T) {
	needGuest(t)
	group, _ := newGroup(t)
	s, paths := crowded(t)
	check(os.WriteFile(group+"/memory.max", []byte("96M"), 0))
	home := strings.TrimPrefix(proc.Value("/proc/self/cgroup"), "0::")
	check(os.WriteFile(group+"/cgroup.procs", []byte("0"), 0))
	defer func() { check(os.WriteFile("/sys/fs/cgroup"+home+"/cgroup.procs", []byte("0"), 0)) }()
	expectPartFits(t, s, paths)
}

func TestVMRestoringStopsWhenTheMachineIsFull(t *testing.T) {
	needGuest(t)
	s, paths := crowded(t)
	dropCaches()
	size := counter("/proc/meminfo", "MemAvailable:")<<10 - 128*mib
	taken := must(unix.Mmap(-1, 0, int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS))
	defer func() { check(unix.Munmap(taken)) }()
	check(unix.Mlock(taken))
	expectPartFits(t, s, paths)
}

func emptyFiles(t *testing.T, n int) (dir string, paths []string) {
	dir = testenv.DiskDir(t)
	for i := range n {
		paths = append(paths, writeFile(dir, fmt.Sprint(i/200, "/", i), 0))
	}
	return dir, paths
}

// cachedNames counts the paths that can be looked up without the disk.
func cachedNames(paths []string) (n int) {
	for _, path := range paths {
		if fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH, Resolve: resolveCached}); err == nil {
			check(unix.Close(fd))
			n++
		}
	}
	return n
}

func TestVMNamesAndInodesComeBack(t *testing.T) {
	needGuest(t)
	dir, paths := emptyFiles(t, 600)
	s := keep(t, dir)
	dropCaches()
	before := cachedNames(paths)
	restore(t, s, Options{})
	expect(t, equal("cached before", before, 0), equal("cached after", cachedNames(paths), len(paths)))
}

func TestVMAWalkWithABudgetKeepsOffTheDisk(t *testing.T) {
	needGuest(t)
	dir, paths := emptyFiles(t, coldAllowance+1500)
	dropCaches()
	used := writeFile(dir, "9/used", 1)
	s := must(Take(t.Context(), Scope{Keep: []string{dir}, Budget: time.Hour}))
	expect(t, equal("files", fmt.Sprint(filesOf(s)), "["+used+"]"), equal("said so", skipFor(s.Summary().Skipped, unused).Count > 0, true),
		equal("names read", cachedNames(paths) <= coldAllowance+maxPartFiles, true))
}
