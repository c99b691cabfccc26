package imageload

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAFileThatWasChangedOrRemovedIsNotReady(t *testing.T) {
	data := content(1)
	m := newMachine(t, FilesOptions{Quota: size})
	image := describe("a", serve(t, withRanges(data)).url, data)
	for _, spoil := range []func(string) error{os.Remove, func(path string) error { return os.Truncate(path, half) }} {
		path := m.expectLoads(image, data).Path
		m.expectReady("a")
		must(t, spoil(path))
		m.expectReady()
	}
}

func TestRecordsAreReadWithCare(t *testing.T) {
	data := content(1)
	m := newMachine(t, FilesOptions{Quota: size})
	m.expectLoads(describe("a", serve(t, withRanges(data)).url, data), data)
	_, err := Open(m.dir, m.driver)
	wantError(t, err, "another sublet")

	path := recordPath(m.Cache.dir, "a")
	whole, err := os.ReadFile(path)
	must(t, err)
	for _, damaged := range []string{"", string(whole[:len(whole)-3]), `{"name":"a","ready":true}`, `{"version":1,"name":"b","ready":true}`} {
		must(t, os.WriteFile(path, []byte(damaged), 0o600))
		m.restart()
		m.expectReady()
	}
	must(t, m.Close(), os.WriteFile(path, []byte(`{"version":2,"name":[]}`), 0o600))
	_, err = Open(m.dir, m.driver)
	wantError(t, err, "has version 2")
}

func TestNamesStayInTheFolder(t *testing.T) {
	data := content(1)[:10]
	m, s := newMachine(t, FilesOptions{Quota: size}), serve(t, withRanges(data))
	for _, name := range []string{"", ".", "..", "../a", "a/../../b", `a\..\b`, "/a", "-a", "a\nb", "a\x00", "a\xff", strings.Repeat("a", MaxName+1)} {
		wantError(t, m.try(describe(name, s.url, data)), "cannot name an image")
		must(t, m.Erase(t.Context(), name))
	}
	names := []string{"A", "a", "a/b", "a_b", "registry/r:4.4 (β)", strings.Repeat("é", MaxName/2)}
	for _, name := range names {
		if path := m.expectLoads(describe(name, s.url, data), data).Path; filepath.Dir(path) != filepath.Join(m.dir, "ready") {
			t.Errorf("%s is at %s", name, path)
		}
	}
	m.expectReady(names...)
}

func FuzzEachNameHasItsOwnFile(f *testing.F) {
	f.Add("a/b", "A_b")
	f.Add("..", ".lock")
	f.Fuzz(func(t *testing.T, a, b string) {
		file := fileName(a)
		if file != filepath.Base(file) || file[0] == '.' || len(file) > 100 || a != b && strings.EqualFold(file, fileName(b)) {
			t.Errorf("%q and %q have the files %q and %q", a, b, file, fileName(b))
		}
	})
}
