package imageload

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"sublet/test/testenv"
)

// doomed is a load for a process that the test will kill.
type doomed struct {
	Dir     string
	Image   Image
	Command *CommandOptions
}

func (d doomed) driver() (Driver, error) {
	if d.Command != nil {
		return Command(*d.Command)
	}
	return Files(FilesOptions{Dir: d.Dir, Quota: size})
}

const doomedVariable = "IMAGELOAD_TEST_LOAD"

func TestMain(m *testing.M) {
	var d doomed
	if json.Unmarshal([]byte(os.Getenv(doomedVariable)), &d) != nil {
		m.Run()
		return
	}
	driver, _ := d.driver()
	cache, err := Open(d.Dir, driver)
	if err == nil {
		_, err = cache.Load(context.Background(), d.Image)
	}
	fmt.Fprintln(os.Stderr, "the load ended before it was killed:", err)
}

// killWhen runs the load in another process, kills that, and opens its cache.
func (d doomed) killWhen(t *testing.T, what string, done func() bool) *machine {
	text, err := json.Marshal(d)
	must(t, err)
	agent := exec.CommandContext(t.Context(), os.Args[0])
	agent.Env, agent.Stderr = append(os.Environ(), doomedVariable+"="+string(text), "TMPDIR="+t.TempDir()), os.Stderr
	must(t, agent.Start())
	testenv.Eventually(t, what, done)
	must(t, agent.Process.Kill())
	wantError(t, agent.Wait(), "killed")
	driver, err := d.driver()
	must(t, err)
	return openMachine(t, d.Dir, driver)
}

// family is a program whose child ignores polite signals. It lists both in a file.
func family(file string) []string {
	return []string{"sh", "-c", `trap '' TERM HUP IO; sleep 120 & echo $$ $! > "$0"; wait`, file}
}

func pidsIn(file string) []string {
	text, _ := os.ReadFile(file)
	return strings.Fields(string(text))
}

func awaitEnded(t *testing.T, file string) {
	t.Helper()
	for _, pid := range pidsIn(file) {
		testenv.Eventually(t, "process "+pid+" to end", func() bool {
			stat, err := os.ReadFile("/proc/" + pid + "/stat")
			return err != nil || strings.Contains(string(stat), ") Z ")
		})
	}
}

func commandMachine(t *testing.T, options CommandOptions) *machine {
	driver, err := Command(options)
	must(t, err)
	return openMachine(t, t.TempDir(), driver)
}

func TestAFetchKilledHalfWayIsNotReadyAndResumes(t *testing.T) {
	data := content(1)
	s := serve(t, stalling(data), withRanges(data))
	d := doomed{Dir: t.TempDir(), Image: describe("a", s.url, data)}
	m := d.killWhen(t, "half of the image", func() bool { return total(others(d.Dir+"/partial", Image{})) == half })
	m.expectReady()
	m.expectLoads(d.Image, data)
	s.expectRanges(t, "", "bytes=300000-")
}

func TestAKilledAgentTakesTheWholeGroupWithIt(t *testing.T) {
	dir := t.TempDir()
	// More output than a pipe holds keeps the program waiting until the agent has tied it.
	load := append([]string{"sh", "-c", `head -c 2000000 /dev/zero; exec "$@"`, "sh"}, family(dir+"/pids")...)
	d := doomed{dir, Image{Name: "a"}, &CommandOptions{Load: load, Erase: []string{"rm", dir + "/pids"}}}
	m := d.killWhen(t, "the program to start", func() bool { return len(pidsIn(dir+"/pids")) == 2 })
	awaitEnded(t, dir+"/pids")
	m.expectReady()
	must(t, m.Erase(t.Context(), "a"))
	if len(pidsIn(dir+"/pids")) > 0 || len(m.images(false)) > 0 {
		t.Errorf("what the load left was not erased: %v", m.images(false))
	}
}

func TestTheWholeGroupEndsWithTheContext(t *testing.T) {
	pids := t.TempDir() + "/pids"
	m := commandMachine(t, CommandOptions{Load: family(pids), Erase: []string{"true"}})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	done := make(chan error, 1)
	go func() {
		_, err := m.Load(ctx, Image{Name: "a"})
		done <- err
	}()
	testenv.Eventually(t, "the program to start", func() bool { return len(pidsIn(pids)) == 2 })
	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	awaitEnded(t, pids)
	m.expectReady()
}

func TestNameAndSourceStayText(t *testing.T) {
	log := t.TempDir() + "/log"
	note := []string{"sh", "-c", `printf '[%s]' "$@" "$SUBLET_LOAD_NAME" >> "$0"`, log}
	m := commandMachine(t, CommandOptions{Load: append(note, "{name}", "--from={source}"), Erase: append(note, "erase")})
	must(t, m.try(Image{Name: "a $(b); {source}", Source: "r/c:1 --all"}))
	m.expectReady("a $(b); {source}")
	must(t, m.Erase(t.Context(), "a $(b); {source}"))
	m.expectReady()
	wantError(t, m.try(Image{Name: "a", Source: "--all"}), "must begin with")
	wantError(t, m.try(Image{Name: "a"}), "need its source")
	const want = "[a $(b); {source}][--from=r/c:1 --all][a $(b); {source}][erase][a $(b); {source}]"
	if got, _ := os.ReadFile(log); string(got) != want {
		t.Errorf("the programs were given %s", got)
	}
	for _, load := range [][]string{{"{source}"}, {"sh", "-c", "pull {name}"}} {
		_, err := Command(CommandOptions{Load: load, Erase: note})
		wantError(t, err, "would let the hub choose")
	}
}

func TestAProgramThatFailsLeavesNothingReady(t *testing.T) {
	succeed, fail := []string{"true"}, []string{"sh", "-c", "seq 100000; echo no space >&2; exit 3"}
	for want, options := range map[string]CommandOptions{
		`cannot load a: sh: exit status 3: "no space"`: {Load: fail, Erase: succeed},
		"verifying it": {Load: succeed, Verify: fail, Erase: succeed},
		"not found":    {Load: []string{"no-such-program"}, Erase: succeed},
	} {
		m := commandMachine(t, options)
		wantError(t, m.try(Image{Name: "a"}), want)
		m.expectReady()
	}
	m := commandMachine(t, CommandOptions{Load: succeed, Erase: fail})
	must(t, m.try(Image{Name: "a"}))
	for _, unfinished := range []int{1, 0} {
		wantError(t, m.Erase(t.Context(), "a"), "no space")
		if m.expectReady(); len(m.images(false)) != unfinished {
			t.Errorf("unfinished are %v, want %d", m.images(false), unfinished)
		}
	}
}

func TestAPathMustLieInAnAllowedFolder(t *testing.T) {
	dir, data := t.TempDir(), []byte("image")
	store, outside := dir+"/store", dir+"/store-private"
	must(t, os.Mkdir(store, 0o700), os.WriteFile(store+"/disk", data, 0o600), os.WriteFile(outside, data, 0o600),
		os.Symlink("disk", store+"/latest"), os.Symlink("../store-private", store+"/out"), syscall.Mkfifo(store+"/pipe", 0o600))
	fetcher := newMachine(t, FilesOptions{Quota: size, Allowed: Folders{store}})
	runner := commandMachine(t, CommandOptions{Load: []string{"true"}, Erase: []string{"true"}, Allowed: Folders{store}})
	for _, m := range []*machine{fetcher, runner} {
		for source, want := range map[string]string{outside: "not under a folder", store + "/../store-private": `without ".."`, store + "/out": "escapes"} {
			wantError(t, m.try(describe("a", source, data)), want)
		}
		m.expectReady()
		must(t, m.try(describe("a", store+"/latest", data)))
	}
	for _, prefix := range []string{"file://", "file://localhost", "oci-archive:"} {
		wantError(t, runner.try(describe("b", prefix+outside, data)), "not under a folder")
		wantError(t, fetcher.try(describe("b", prefix+outside, data)), "neither an absolute path")
	}
	must(t, runner.try(describe("b", "file://"+store+"/disk", data)))
	wantError(t, fetcher.try(describe("b", store+"/pipe", data)), "not a regular file")
	wantError(t, newMachine(t, FilesOptions{Quota: size}).try(describe("a", store+"/disk", data)), "not under a folder")
}
