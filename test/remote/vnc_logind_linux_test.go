package remote

import (
	"os"
	"testing"

	"github.com/godbus/dbus/v5"

	"sublet/test/testenv"
)

// startLogind stands in for a logind that lists no session, as when the login
// that started a VNC server has ended.
func (m machine) startLogind() {
	const address = "unix:path=/run/dbus/system_bus_socket"
	testenv.Need(m, "dbus-daemon")
	m.Must(os.Mkdir("/run/dbus", 0o755), os.WriteFile("/run/dbus/config", []byte(`<busconfig><listen>`+address+`</listen>
		<policy context="default"><allow user="*"/><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy>
		</busconfig>`), 0o644))
	m.Launch(m.Command("dbus-daemon", "--config-file=/run/dbus/config", "--print-address")).AwaitPrinted(address)
	bus, err := dbus.Connect(address)
	m.Must(err)
	m.Cleanup(func() { _ = bus.Close() })
	type session struct {
		ID         string
		UID        uint32
		User, Seat string
		Path       dbus.ObjectPath
	}
	m.Must(bus.ExportMethodTable(map[string]any{"ListSessions": func() ([]session, *dbus.Error) { return nil, nil }},
		"/org/freedesktop/login1", "org.freedesktop.login1.Manager"))
	_, err = bus.RequestName("org.freedesktop.login1", 0)
	m.Must(err)
}

func TestRemoteDesktopThatLogindDoesNotListIsSeen(t *testing.T) {
	isolate(t, func(m machine) {
		m.startLogind()
		m.testVNC()
	})
}
