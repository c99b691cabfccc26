package imageload

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"sublet/test/testenv"
)

const size, half = 600_000, 300_000

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

func content(seed byte) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func describe(name, source string, data []byte) Image {
	return Image{name, source, fmt.Sprintf("%x", sha256.Sum256(data)), int64(len(data))}
}

// machine is a cache in a folder.
type machine struct {
	*testing.T
	*Cache
	dir string
}

func newMachine(t *testing.T, options FilesOptions) *machine {
	options.Dir = t.TempDir()
	driver, err := Files(options)
	must(t, err)
	return openMachine(t, options.Dir, driver)
}

func openMachine(t *testing.T, dir string, driver Driver) *machine {
	cache, err := Open(dir, driver)
	must(t, err)
	m := &machine{t, cache, dir}
	t.Cleanup(func() { must(t, m.Close()) })
	return m
}

func (m *machine) restart() {
	must(m.T, m.Close())
	cache, err := Open(m.dir, m.driver)
	must(m.T, err)
	m.Cache = cache
}

// expectReady checks the list both now and after a restart.
func (m *machine) expectReady(want ...string) {
	m.Helper()
	for range 2 {
		var names []string
		for _, loaded := range m.images(true) {
			names = append(names, loaded.Name)
		}
		if !slices.Equal(names, want) {
			m.Fatalf("ready are %q, want %q", names, want)
		}
		m.restart()
	}
}

func (m *machine) try(image Image) error {
	_, err := m.Load(m.Context(), image)
	return err
}

func (m *machine) expectLoads(image Image, want []byte) Loaded {
	m.Helper()
	loaded, err := m.Load(m.Context(), image)
	must(m.T, err)
	if got, err := os.ReadFile(loaded.Path); err != nil || !bytes.Equal(got, want) {
		m.Fatalf("%s has %d bytes that are not the image's: %v", loaded.Path, len(got), err)
	}
	return loaded
}

func (m *machine) bytesIn(folder string) int64 {
	return total(others(filepath.Join(m.dir, folder), Image{}))
}

// interrupt starts a load from a server that stalls, and ends its context.
func (m *machine) interrupt(image Image) {
	m.Helper()
	ctx, cancel := context.WithCancel(m.Context())
	defer cancel()
	done := make(chan error, 1)
	go func() {
		_, err := m.Load(ctx, image)
		done <- err
	}()
	testenv.Eventually(m.T, "half of the image", func() bool { return m.bytesIn("partial") == half })
	if len(m.images(false)) != 1 {
		m.Errorf("during the load, unfinished are %v", m.images(false))
	}
	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) {
		m.Fatalf("an interrupted load returned %v", err)
	}
}

// server answers each request with the next handler, and then keeps to the last.
type server struct {
	url    string
	mu     sync.Mutex
	ranges []string
}

func serve(t *testing.T, handlers ...http.HandlerFunc) *server {
	s := &server{}
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		handler := handlers[min(len(s.ranges), len(handlers)-1)]
		s.ranges = append(s.ranges, r.Header.Get("Range"))
		s.mu.Unlock()
		handler(w, r)
	}))
	t.Cleanup(web.Close)
	s.url = web.URL + "/image?key=secret"
	return s
}

func (s *server) expectRanges(t *testing.T, want ...string) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Equal(s.ranges, want) {
		t.Errorf("the requests had the ranges %q, want %q", s.ranges, want)
	}
}

func withRanges(data []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
	}
}

func withoutRanges(data []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(data) }
}

func dropping(data []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(len(data)))
		_, _ = w.Write(data[:half])
		w.(http.Flusher).Flush()
	}
}

func stalling(data []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		dropping(data)(w, r)
		<-r.Context().Done()
	}
}

func TestAnInterruptedFetchIsTakenUp(t *testing.T) {
	data, other := content(1), content(2)
	const rest = "bytes=300000-"
	wrongPart := func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Range", "bytes=5-")
		withRanges(data)(w, r)
	}
	for name, c := range map[string]struct {
		want     []byte
		handlers []http.HandlerFunc
		ranges   []string
	}{
		"resumed":        {data, []http.HandlerFunc{stalling(data), withRanges(data)}, []string{"", rest}},
		"ranges ignored": {data, []http.HandlerFunc{stalling(data), withoutRanges(data)}, []string{"", rest}},
		"wrong range":    {data, []http.HandlerFunc{stalling(data), wrongPart, withRanges(data)}, []string{"", rest, ""}},
		"file changed":   {data, []http.HandlerFunc{stalling(other), withRanges(data)}, []string{"", rest, ""}},
		"file shrank":    {data[:100], []http.HandlerFunc{stalling(other), withRanges(data[:100])}, []string{"", rest, ""}},
	} {
		t.Run(name, func(t *testing.T) {
			m, s := newMachine(t, FilesOptions{Quota: size}), serve(t, c.handlers...)
			image := describe("a", s.url, c.want)
			image.Size = 0
			m.interrupt(image)
			m.expectReady()
			m.expectLoads(image, c.want)
			m.expectReady("a")
			m.expectLoads(image, c.want)
			s.expectRanges(t, c.ranges...)
		})
	}
}

func TestADroppedConnectionIsMadeAgainWhileThatHelps(t *testing.T) {
	data := content(1)
	m, s := newMachine(t, FilesOptions{Quota: 2 * size}), serve(t, dropping(data), withRanges(data))
	m.expectLoads(describe("a", s.url, data), data)
	s.expectRanges(t, "", "bytes=300000-")

	s = serve(t, dropping(data))
	wantError(t, m.try(describe("b", s.url, data)), "unexpected EOF")
	s.expectRanges(t, "", "bytes=300000-")
	m.expectReady("a")
}

func TestASilentSourceIsGivenUp(t *testing.T) {
	m := newMachine(t, FilesOptions{Quota: size, Stall: 50 * time.Millisecond})
	wantError(t, m.try(describe("a", serve(t, stalling(content(1))).url, content(1))), "sent nothing for 50ms")
}

func TestAWrongSourceLeavesNothing(t *testing.T) {
	data := content(1)
	m := newMachine(t, FilesOptions{Quota: 2 * size})
	for want, handler := range map[string]http.HandlerFunc{
		"its SHA-256 is":            withRanges(content(2)),
		"has 100 bytes, not 600000": withRanges(data[:100]),
		"more than 600000 bytes":    withoutRanges(slices.Concat(data, data)),
		"answered 404 Not Found":    http.NotFound,
	} {
		err := m.try(describe("a", serve(t, handler).url, data))
		wantError(t, err, want)
		if left := m.bytesIn("partial") + m.bytesIn("ready"); left > 0 || strings.Contains(fmt.Sprint(err), "secret") {
			t.Errorf("%v left %d bytes", err, left)
		}
		m.expectReady()
	}
	wantError(t, m.try(Image{Name: "a", Source: serve(t, withRanges(data)).url}), "no SHA-256")
}

func TestTheQuotaCountsWholeAndPartialFiles(t *testing.T) {
	data := content(1)
	m, s := newMachine(t, FilesOptions{Quota: 2*size + 10}), serve(t, withRanges(data))
	m.expectLoads(describe("a", s.url, data), data)
	m.interrupt(describe("dropped", serve(t, stalling(data)).url, data))
	m.expectLoads(describe("b", s.url, data), data)
	sized, unsized := describe("c", s.url, data), describe("c", s.url, data)
	unsized.Size = 0
	for _, image := range []Image{sized, unsized} {
		if err := m.try(image); !errors.Is(err, ErrQuota) || m.bytesIn("partial") > 0 {
			t.Errorf("got %v, with %d partial bytes", err, m.bytesIn("partial"))
		}
	}
	s.expectRanges(t, "", "", "")
	must(t, m.Erase(t.Context(), "a"), m.Erase(t.Context(), "a"))
	m.expectLoads(sized, data)
	m.expectReady("b", "c")
}

func TestAPathIsResumedAndANewVersionReplacesTheOld(t *testing.T) {
	store, old, newer := t.TempDir(), content(1), content(2)
	path := filepath.Join(store, "disk")
	m := newMachine(t, FilesOptions{Quota: size, Allowed: Folders{store}})
	// The source lacks its first half, so only a fetch that resumes can be right.
	must(t, os.WriteFile(path, slices.Concat(make([]byte, half), old[half:]), 0o600),
		os.Mkdir(m.dir+"/partial", 0o700), os.WriteFile(m.dir+"/partial/a", old[:half], 0o600))
	m.expectLoads(describe("a", path, old), old)

	must(t, os.WriteFile(path, newer, 0o600))
	wantError(t, m.try(describe("a", path, slices.Concat(newer, newer))), "quota")
	m.expectReady("a")
	m.expectLoads(describe("a", path, newer), newer)
}

// images lists the records that are ready for use, or those that are not.
func (m *machine) images(ready bool) []record {
	return slices.DeleteFunc(m.all(), func(r record) bool { return r.usable() != ready })
}
