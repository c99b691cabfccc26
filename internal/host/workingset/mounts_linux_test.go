package workingset

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"sublet/internal/host/proc"
	"sublet/test/testenv"
)

// hang covers a folder with a FUSE mount whose server never answers. Calling
// the result ends the server, which frees whoever is waiting.
func hang(t *testing.T, dir string) (release func()) {
	server, err := unix.Open("/dev/fuse", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		t.Skipf("no FUSE here: %v", err)
	}
	mountAt(t, dir, "fuse", fmt.Sprintf("fd=%d,rootmode=40000,user_id=0,group_id=0", server))
	release = sync.OnceFunc(func() { _ = unix.Close(server) })
	t.Cleanup(release)
	return release
}

func TestAHungMountDelaysNothingElseForLong(t *testing.T) {
	if !inOwnMounts(t) {
		return
	}
	dir := testenv.DiskDir(t)
	local, share := writeFile(dir, "local", mib), filepath.Join(dir, "the share")
	for i := range 2 * maxJobs {
		writeFile(share, fmt.Sprint(i, "/file"), page())
	}
	p := startProgram(t, nil, "open "+share+"/0/file")
	s := keep(t, dir)
	goroutines := runtime.NumGoroutine()
	release := hang(t, share)
	h := must(newHost())
	h.timeouts.remote = 500 * time.Millisecond

	walked := must(h.take(t.Context(), Scope{Keep: []string{dir}})).Summary()
	expect(t, equal("not entered", fmt.Sprint(walked.Skipped), fmt.Sprint([]Skip{{string(elsewhere), 1, 0, share}})))
	named := must(h.take(t.Context(), Scope{Keep: []string{share, local}, PIDs: []int{p.pid()}}))
	expect(t, equal("given up on", skipFor(named.Summary().Skipped, stalled).Count, 2),
		equal("the local file is there", slices.Contains(filesOf(named), local), true))

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := Take(ctx, Scope{Keep: []string{share}})
	expect(t, equal("cancelled while stuck", err, context.DeadlineExceeded))

	steadily(t, func() error {
		evict(t, local)
		r := h.mustRestore(t, s)
		return errors.Join(equal("restored", r.RestoredBytes, mib), equal("stalled", skipFor(r.Skipped, stalled).Count, 2*maxJobs))
	})
	stuck := runtime.NumGoroutine()
	must(s.Missing(t.Context()))
	testenv.Eventually(t, "no more goroutines to be stuck", func() bool { return runtime.NumGoroutine() <= stuck })

	release()
	check(unix.Unmount(share, unix.MNT_DETACH))
	testenv.Eventually(t, "stuck goroutines to end", func() bool { return runtime.NumGoroutine() <= goroutines })
	expect(t, equal("stalled once the mount is gone", skipFor(restore(t, s, Options{}).Skipped, stalled).Count, 0))
}

func TestAFullDiskLeavesTheOldSnapshot(t *testing.T) {
	if !inOwnMounts(t) {
		return
	}
	dir := t.TempDir()
	mountAt(t, dir, "tmpfs", "size=1")
	path := filepath.Join(dir, "snapshot")
	check(snapshotOf(sampleParts()...).Save(path))
	expect(t, equal("error", fmt.Sprint(snapshotOf().Save(path)), "save snapshot "+path+": no space left on device"),
		equal("old files", must(Load(path)).Summary().Files, 2), equal("entries", len(must(os.ReadDir(dir))), 1))
}

// On overlayfs, as in a container, cachestat sees none of a file's pages.
func TestOverlayFilesAreRestored(t *testing.T) {
	if !inOwnMounts(t) {
		return
	}
	dir := testenv.DiskDir(t)
	var fs unix.Statfs_t
	if check(unix.Statfs(dir, &fs)); fs.Type == unix.OVERLAYFS_SUPER_MAGIC {
		t.Skip("every other test is on overlayfs already")
	}
	lower := writeFile(dir, "lower/file", 4*mib)
	writeFile(dir, "other/empty", 0)
	if err := unix.Mount("overlay", dir+"/other", "overlay", 0, fmt.Sprintf("lowerdir=%[1]s/lower:%[1]s/other", dir)); err != nil {
		t.Skipf("no overlayfs here: %v", err)
	}
	defer func() { check(unix.Unmount(dir+"/other", unix.MNT_DETACH)) }()
	s := keep(t, dir+"/other")
	steadily(t, func() error {
		evict(t, lower)
		return errors.Join(equal("restored", restore(t, s, Options{}).RestoredBytes, 4*mib), equal("pages", int64(len(inCore(lower))), 4*mib/page()))
	})
}

// A Flatpak or a snap sees files at paths that mean nothing outside it.
func TestFilesOfASandboxedProgramAreFound(t *testing.T) {
	if !inOwnMounts(t) {
		return
	}
	dir := t.TempDir()
	p := startProgram(t, &syscall.SysProcAttr{Unshareflags: unix.CLONE_NEWNS}, "tmpfs "+dir, "map "+dir+"/inside")
	s := onlyFile(p.snapshot(t), proc.Of(p.pid()).Path("root")+dir+"/inside")
	expect(t, equal("restored", restore(t, s, Options{}).RestoredBytes, held))
}
