package workingset

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"sublet/test/testenv"
)

// Root is refused nothing, so it runs the tests again as a user who is.
func TestEverythingAgainAsAnOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 || isRerun() {
		t.Skip("this is an ordinary user")
	}
	rerun(t, "^Test([^V]|V[^M])", asNobody())
}

func TestWhatAUserMayNotReadIsReported(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root may read everything")
	}
	dir := testenv.DiskDir(t)
	writeFile(dir, "open", 1)
	check(errors.Join(os.Chmod(writeFile(dir, "locked", 1), 0), os.Mkdir(dir+"/shut", 0)))
	p := startProgram(t, nil, "undumpable")
	sum := must(Take(t.Context(), Scope{Keep: []string{dir}, PIDs: []int{p.pid()}})).Summary()
	expect(t, equal("files", sum.Files, 1), equal("denied", skipFor(sum.Skipped, denied).Count, 2),
		equal("processes", sum.Processes, 0), equal("protected", skipFor(sum.Skipped, protected).Count, 1))
}

// For a file that the caller may not write, mincore calls every page cached.
func TestAnotherUsersFileIsUnknownAndNotFullyCached(t *testing.T) {
	const variable = "SUBLET_WARM_FILE"
	path := os.Getenv(variable)
	if os.Geteuid() == 0 {
		dir := testenv.DiskDir(t)
		check(os.Chmod(dir, 0o755))
		path = writeFile(dir, "library", 32*mib)
		evict(t, path)
		rerun(t, "^"+t.Name()+"$", asNobody(), variable+"="+path)
		return
	}
	if path == "" {
		t.Skip("only root can make another user's file")
	}
	onEachKernel(t, func(t *testing.T, h *host) {
		_, _, err := Resident(path)
		sum := must(h.take(t.Context(), Scope{Keep: []string{filepath.Dir(path)}})).Summary()
		expect(t, equal("Resident refuses", errors.Is(err, hidden), true),
			equal("bytes", sum.ResidentBytes, 0), equal("skipped", skipFor(sum.Skipped, hidden).Example, path))

		// What a program maps of it can be seen in the program's page tables.
		steadily(t, func() error {
			p := startProgram(t, nil, "map "+path)
			s := onlyFile(must(h.take(t.Context(), Scope{PIDs: []int{p.pid()}})), path)
			p.stop()
			check(Evict(path))
			before := counter("/proc/self/io", "read_bytes:")
			r := h.mustRestore(t, s)
			read := counter("/proc/self/io", "read_bytes:") - before
			return errors.Join(about("wanted", r.WantedBytes, 16*mib), equal("unknown", r.UnknownBytes, r.WantedBytes),
				equal(fmt.Sprintf("%d bytes from the disk are enough", read), read >= 15*mib, true))
		})
	})
}

// onlyFile returns a snapshot of just one of another's files.
func onlyFile(s *Snapshot, path string) *Snapshot {
	only := &Snapshot{boot: s.boot, pageSize: s.pageSize}
	for i := range s.records {
		p := s.part(i)
		for item := range p.files {
			if p.label(item) == path {
				one := part{kind: kindFiles, folder: p.folder, files: p.files[item : item+1]}
				only.add(one.encode(), one)
			}
		}
	}
	return only
}
