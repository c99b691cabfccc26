package notify

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sublet/test/testenv"
)

func TestAServerWithNoMarkupGetsTheTextAsItIs(t *testing.T) {
	address := testenv.PrivateBus(t)
	if err := Show(t.Context(), "title", "body"); !errors.Is(err, ErrNoDesktop) {
		t.Errorf("with no server: %v", err)
	}
	shown := testenv.Notifications(t, address)
	// The agent may have been started in an earlier log-in.
	t.Setenv("DBUS_SESSION_BUS_ADDRESS", "unix:path="+filepath.Join(t.TempDir(), "gone"))
	if err := Show(t.Context(), "a\x1bb", "a < b\n\x00\xff"); err != nil {
		t.Fatal(err)
	}
	if got := shown(); !slices.Equal(got, []string{"a b\na < b\n \ufffd"}) {
		t.Errorf("%q", got)
	}
}

func TestNoBusIsNoDesktop(t *testing.T) {
	t.Setenv("DBUS_SESSION_BUS_ADDRESS", "autolaunch:")
	t.Setenv("XDG_RUNTIME_DIR", t.TempDir())
	if err := Show(t.Context(), "title", "body"); !errors.Is(err, ErrNoDesktop) {
		t.Error(err)
	}
}

func TestDunstShowsMarkupAsText(t *testing.T) {
	testenv.Need(t, "Xvfb", "dunst", "stdbuf")
	testenv.PrivateBus(t)
	dir := t.TempDir()
	display := testenv.FirstLine(t, exec.Command("Xvfb", "-displayfd", "1", "-nolisten", "tcp"))
	printed, err := os.Create(filepath.Join(dir, "printed"))
	if err = errors.Join(err, os.WriteFile(filepath.Join(dir, "dunstrc"), []byte("[global]\nmarkup = full\n"), 0o600)); err != nil {
		t.Fatal(err)
	}
	defer printed.Close()
	dunst := exec.Command("stdbuf", "-oL", "dunst", "-print", "-config", filepath.Join(dir, "dunstrc"))
	dunst.Env, dunst.Stdout, dunst.Stderr = append(os.Environ(), "DISPLAY=:"+display, "WAYLAND_DISPLAY=", "HOME="+dir), printed, printed
	if err := dunst.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() {
		_ = dunst.Process.Kill()
		_ = dunst.Wait()
	}()
	testenv.Eventually(t, "dunst to take it", func() bool {
		return Show(t.Context(), "sublet: 1 job done", `sort <in >out && echo <b>x</b>\n`) == nil
	})
	var text []byte
	testenv.Eventually(t, "dunst to print it", func() bool {
		text, _ = os.ReadFile(printed.Name())
		return strings.Contains(string(text), "\n}")
	})
	_, formatted, _ := strings.Cut(string(text), "formatted:")
	if !strings.Contains(formatted, "sublet: 1 job done") || !strings.Contains(formatted, "sort &lt;in &gt;out &amp;&amp; echo &lt;b&gt;x&lt;/b&gt;&#92;n") {
		t.Errorf("%s", text)
	}
}
