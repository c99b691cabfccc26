package workingset

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"sublet/test/testenv"
)

const (
	mib    = 1 << 20
	nobody = 65534
	// roleVariable tells a copy of the test binary what it was started for.
	roleVariable = "SUBLET_WARM_ROLE"
)

func TestMain(m *testing.M) {
	if os.Getenv(roleVariable) == "program" {
		runProgram(os.Args[1:])
		return
	}
	os.Exit(m.Run())
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func page() int64 { return int64(os.Getpagesize()) }

// rerun runs tests in a copy of this binary, and passes on their failure.
func rerun(t *testing.T, pattern string, attr *syscall.SysProcAttr, env ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.run="+pattern, "-test.v")
	cmd.Dir, cmd.SysProcAttr = "/", attr
	cmd.Env = append(append(os.Environ(), roleVariable+"=rerun", "TMPDIR=/tmp", "GOCOVERDIR="), env...)
	if out, err := cmd.CombinedOutput(); err != nil || !bytes.Contains(out, []byte("--- PASS")) {
		t.Fatalf("%v\n%s", err, out)
	}
}

func isRerun() bool { return os.Getenv(roleVariable) == "rerun" }

func asNobody() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
}

// inOwnMounts reports whether this is the copy of the test that may mount
// things. If it is not, it has run that copy.
func inOwnMounts(t *testing.T) bool {
	t.Helper()
	if os.Geteuid() != 0 || !hasCapability(unix.CAP_SYS_ADMIN) {
		t.Skip("mounting needs root")
	}
	if !isRerun() {
		rerun(t, "^"+t.Name()+"$", &syscall.SysProcAttr{Unshareflags: unix.CLONE_NEWNS})
	}
	return isRerun()
}

func mountAt(t *testing.T, dir, fsType, options string) {
	t.Helper()
	check(os.MkdirAll(dir, 0o755))
	check(unix.Mount("sublet-test", dir, fsType, 0, options))
	t.Cleanup(func() { _ = unix.Unmount(dir, unix.MNT_DETACH) })
}

// noise returns bytes that no layer can compress or share.
func noise(size int64) []byte {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(b)
	return b
}

// writeFile leaves a file in the cache. Until it is evicted its pages are
// dirty, so that a host that trims its cache leaves them alone.
func writeFile(dir, name string, size int64) string {
	path := filepath.Join(dir, name)
	check(os.MkdirAll(filepath.Dir(path), 0o755))
	check(os.WriteFile(path, noise(size), 0o644))
	return path
}

// inCore lists a file's cached pages, sharing no code with the package.
func inCore(path string) (pages []int64) {
	fd := must(unix.Open(path, unix.O_RDONLY|unix.O_NOATIME, 0))
	defer unix.Close(fd)
	size := must(unix.Seek(fd, 0, unix.SEEK_END))
	mapped := must(unix.Mmap(fd, 0, int(size), unix.PROT_READ, unix.MAP_SHARED))
	defer func() { check(unix.Munmap(mapped)) }()
	states := make([]byte, (size+page()-1)/page())
	if _, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&mapped[0])), uintptr(size), uintptr(unsafe.Pointer(&states[0]))); errno != 0 {
		panic(errno)
	}
	for i, state := range states {
		if state&1 != 0 {
			pages = append(pages, int64(i))
		}
	}
	return pages
}

// evict empties the files' cache, and checks that it is empty.
func evict(tb testing.TB, paths ...string) {
	tb.Helper()
	for _, path := range paths {
		// A page can be held for a moment after its I/O has ended.
		testenv.Eventually(tb, "eviction of "+path, func() bool {
			check(Evict(path))
			return len(inCore(path)) == 0
		})
	}
}

// readPages caches exactly the given pages of an evicted file.
func readPages(path string, pages []int64) {
	f := must(os.Open(path))
	defer f.Close()
	check(unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_RANDOM))
	for _, n := range pages {
		must(f.ReadAt(make([]byte, 1), n*page()))
	}
}

// aTenth picks a tenth of the pages at random, and returns them in order.
func aTenth(total int64) []int64 {
	var pages []int64
	for _, n := range rand.New(rand.NewPCG(1, 2)).Perm(int(total))[:total/10] {
		pages = append(pages, int64(n))
	}
	slices.Sort(pages)
	return pages
}

// counter reads a number from a file of "name value" lines, or zero.
func counter(path, name string) int64 {
	for line := range strings.Lines(string(must(os.ReadFile(path)))) {
		if words := strings.Fields(line); len(words) > 1 && words[0] == name {
			return must(strconv.ParseInt(words[1], 10, 64))
		}
	}
	return 0
}

// trimmed counts the pages that the machine has dropped of its own accord.
func trimmed() int64 {
	return counter("/proc/vmstat", "pgsteal_proactive") + counter("/proc/vmstat", "pgsteal_file")
}

// steadily fails the test with attempt's error, unless the machine was dropping
// cached pages meanwhile, in which case it tries again.
func steadily(tb testing.TB, attempt func() error) {
	tb.Helper()
	for tries := 1; ; tries++ {
		before := trimmed()
		err := attempt()
		if err == nil {
			return
		}
		if trimmed() == before || tries == 8 {
			tb.Fatal(err)
		}
	}
}

func equal[T comparable](what string, got, want T) error {
	if got != want {
		return fmt.Errorf("%s: got %v, want %v", what, got, want)
	}
	return nil
}

func expect(tb testing.TB, errs ...error) {
	tb.Helper()
	if err := errors.Join(errs...); err != nil {
		tb.Fatal(err)
	}
}

func skipFor(all []Skip, why reason) Skip {
	for _, skip := range all {
		if skip.Reason == string(why) {
			return skip
		}
	}
	return Skip{}
}

func keep(tb testing.TB, paths ...string) *Snapshot {
	return must(Take(tb.Context(), Scope{Keep: paths}))
}

// restore also checks that the report accounts for every byte.
func restore(tb testing.TB, s *Snapshot, opts Options) Report {
	tb.Helper()
	return balanced(tb, must(Restore(tb.Context(), s, opts)))
}

func balanced(tb testing.TB, r Report) Report {
	tb.Helper()
	sum := r.RestoredBytes + r.UnknownBytes
	for _, skip := range r.Skipped {
		sum += skip.Bytes
	}
	expect(tb, equal(fmt.Sprintf("bytes accounted for in %+v", r), sum, r.WantedBytes))
	return r
}

// filesOf lists a snapshot's files in order.
func filesOf(s *Snapshot) (paths []string) {
	for i := range s.records {
		p := s.part(i)
		for item := range p.files {
			paths = append(paths, p.label(item))
		}
	}
	return paths
}

// onEachKernel runs a test with the newest calls and with their fallbacks.
func onEachKernel(t *testing.T, test func(*testing.T, *host)) {
	for name, plain := range map[string]bool{"newest calls": false, "fallbacks": true} {
		t.Run(name, func(t *testing.T) {
			h := must(newHost())
			h.plain = plain
			test(t, h)
		})
	}
}
