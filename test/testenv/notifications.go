package testenv

import (
	"bufio"
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/godbus/dbus/v5"
)

// PrivateBus starts a session bus that can start no service, and makes it this process's.
func PrivateBus(t *testing.T) (address string) {
	Need(t, "dbus-daemon")
	dir, err := os.MkdirTemp("", "bus") //nolint:usetesting // A test's own folder is too long for a socket's address.
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	address = "unix:path=" + filepath.Join(dir, "bus")
	config := `<busconfig><type>session</type><listen>` + address + `</listen><policy context="default">
		<allow user="*"/><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>`
	if err := errors.Join(os.Chmod(dir, 0o755), os.WriteFile(filepath.Join(dir, "bus.conf"), []byte(config), 0o600)); err != nil {
		t.Fatal(err)
	}
	FirstLine(t, exec.Command("dbus-daemon", "--nofork", "--print-address", "--config-file", filepath.Join(dir, "bus.conf")))
	t.Setenv("DBUS_SESSION_BUS_ADDRESS", address)
	t.Setenv("XDG_RUNTIME_DIR", dir)
	return address
}

// FirstLine runs a server until the test ends, and returns the first line that it prints.
func FirstLine(t *testing.T, cmd *exec.Cmd) string {
	output, err := cmd.StdoutPipe()
	if err = cmp.Or(err, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
	})
	lines := bufio.NewScanner(output)
	if !lines.Scan() {
		t.Fatalf("%s printed nothing", cmd.Path)
	}
	return lines.Text()
}

// Notifications serves org.freedesktop.Notifications on a bus, with no markup. The function
// that it returns lists those so far, each as its title, a new line and its body.
func Notifications(t *testing.T, address string) func() []string {
	const name = "org.freedesktop.Notifications"
	conn, err := dbus.Connect(address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	var (
		mu    sync.Mutex
		shown []string
	)
	err = conn.ExportMethodTable(map[string]any{
		"GetCapabilities": func() ([]string, *dbus.Error) { return []string{"body"}, nil },
		"Notify": func(_ string, _ uint32, _, title, body string, _ []string, _ map[string]dbus.Variant, _ int32) (uint32, *dbus.Error) {
			mu.Lock()
			defer mu.Unlock()
			shown = append(shown, title+"\n"+body)
			return uint32(len(shown)), nil
		},
	}, "/org/freedesktop/Notifications", name)
	if _, naming := conn.RequestName(name, 0); err != nil || naming != nil {
		t.Fatal(err, naming)
	}
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(shown)
	}
}
