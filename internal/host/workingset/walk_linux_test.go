package workingset

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"sublet/test/testenv"
)

func TestProcessesComeFirstThenRecentFilesThenFolders(t *testing.T) {
	dir := testenv.DiskDir(t)
	var want []string
	for i, name := range []string{"z/open", "b/today", "a/last-week", "b/last-year"} {
		want = append(want, writeFile(dir, name, 1))
		used := time.Now().AddDate(0, 0, -[]int{4000, 0, 7, 365}[i])
		check(os.Chtimes(want[i], used, used))
	}
	p := startProgram(t, nil, "open "+want[0])
	s := must(Take(t.Context(), Scope{PIDs: []int{p.pid()}, Keep: []string{dir}}))
	got := slices.DeleteFunc(filesOf(s), func(path string) bool { return !slices.Contains(want, path) })
	expect(t, equal("order", fmt.Sprint(got), fmt.Sprint(want)),
		equal("first part", s.part(0).kind, kindMemory), equal("last part", s.part(len(s.records)-1).kind, kindListing))
}

func TestAFileReachedTwiceCountsOnceAndLinksAreNotFollowed(t *testing.T) {
	dir, outside := testenv.DiskDir(t), testenv.DiskDir(t)
	path := writeFile(dir, "sub/file", mib)
	writeFile(outside, "file", mib)
	check(errors.Join(os.Link(path, dir+"/hard"), os.Symlink(outside, dir+"/out"), os.Symlink(dir, dir+"/loop")))
	sum := keep(t, dir, dir+"/sub", path, dir+"/loop", dir+"/absent").Summary()
	expect(t, equal("files", sum.Files, 1), equal("bytes", sum.ResidentBytes, mib),
		equal("skipped", fmt.Sprint(sum.Skipped), fmt.Sprint([]Skip{{string(notFound), 1, 0, dir + "/absent"}})))
}

func TestARelativePathStillRestoresFromElsewhere(t *testing.T) {
	path := writeFile(testenv.DiskDir(t), "file", 1)
	t.Chdir(filepath.Dir(path))
	expect(t, equal("path", fmt.Sprint(filesOf(keep(t, "."))), "["+path+"]"))
}

func TestRunningOutOfBudgetIsReportedAndIsNoError(t *testing.T) {
	dir := testenv.DiskDir(t)
	writeFile(dir, "file", 1)
	hurried := must(Take(t.Context(), Scope{Keep: []string{dir}, Budget: 1})).Summary()
	calm := must(Take(t.Context(), Scope{Keep: []string{dir}, Budget: time.Hour})).Summary()
	expect(t, equal("out of time", skipFor(hurried.Skipped, outOfTime).Example, dir),
		equal("files in good time", calm.Files, 1), equal("skips in good time", len(calm.Skipped), 0))
}

func TestTheWalkTakesCachedThenRecentFoldersFirst(t *testing.T) {
	w := &walk{capture: &capture{host: must(newHost()), snapshot: &Snapshot{}, seen: map[fileID]bool{}}, coldLeft: 1}
	at := func(name string, inode uint64, daysAgo int) []entry {
		return []entry{{file: file{name: name}, id: fileID{1, inode}, used: time.Now().AddDate(0, 0, -daysAgo)}}
	}
	w.descend("/", at("cold", 1, 0), true)
	w.descend("/", at("colder", 2, 1), true)
	w.descend("/", at("old", 3, 100), false)
	w.descend("/", at("new", 4, 2), false)
	var order []string
	for j, ok := w.next(); ok; j, ok = w.next() {
		// Dropping a job is how it tells its folder.
		j.drop(reason(fmt.Sprint(len(order))))
		order = append(order, w.snapshot.skipped[len(order)].Example)
	}
	expect(t, equal("order", fmt.Sprint(order), "[/new /old /cold]"),
		equal("past the allowance", skipFor(w.snapshot.skipped, unused).Example, "/colder"))
}
