package guest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/godbus/dbus/v5"

	"sublet/internal/host/proc"
)

const (
	systemdName = "org.freedesktop.systemd1"
	systemdPath = "/org/freedesktop/systemd1"
	// systemdTimeout bounds a whole conversation with systemd.
	systemdTimeout = 5 * time.Second
)

type unitProperty struct {
	Name  string
	Value dbus.Variant
}

func property(name string, value any) unitProperty {
	return unitProperty{name, dbus.MakeVariant(value)}
}

// busSocket is where this user's systemd is found: root's on the system bus.
func busSocket() string {
	if os.Geteuid() == 0 {
		return "/run/dbus/system_bus_socket"
	}
	if dir := os.Getenv("XDG_RUNTIME_DIR"); dir != "" {
		return filepath.Join(dir, "bus")
	}
	return fmt.Sprintf("/run/user/%d/bus", os.Geteuid())
}

// askSystemd connects, calls ask and hangs up.
func askSystemd(ask func(context.Context, dbus.BusObject) error) error {
	// A container may see its host's bus, where process ids mean something else.
	if _, err := os.Stat("/run/systemd/system"); err != nil || !unified() {
		return errors.New("systemd does not manage cgroup v2 here")
	}
	ctx, cancel := context.WithTimeout(context.Background(), systemdTimeout)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "unix", busSocket())
	if err != nil {
		return err
	}
	defer socket.Close()
	bus, err := dbus.NewConn(socket, dbus.WithContext(ctx))
	if err != nil {
		return err
	}
	defer bus.Close()
	if err := bus.Auth(nil); err != nil {
		return err
	}
	if err := bus.Hello(); err != nil {
		return err
	}
	return ask(ctx, bus.Object(systemdName, systemdPath))
}

func scopeName(role string, pid int) string { return fmt.Sprintf("sublet-%s-%d.scope", role, pid) }

// startScope moves pid into a transient scope, and returns its cgroup's folder.
// The scope lies at the top of the manager's tree, where its weight counts
// against everything else that the manager runs.
func startScope(role string, pid int, properties ...unitProperty) (dir string, err error) {
	name := scopeName(role, pid)
	properties = append(properties,
		property("Description", "sublet "+role),
		property("PIDs", []uint32{uint32(pid)}),
		property("Slice", "-.slice"),
		property("CollectMode", "inactive-or-failed"))
	err = askSystemd(func(ctx context.Context, manager dbus.BusObject) error {
		var auxiliary []struct {
			Name       string
			Properties []unitProperty
		}
		call := manager.CallWithContext(ctx, systemdName+".Manager.StartTransientUnit", 0, name, "fail", properties, auxiliary)
		if call.Err != nil {
			return call.Err
		}
		for dir = cgroupOf(pid); filepath.Base(dir) != name; dir = cgroupOf(pid) {
			if ctx.Err() != nil {
				return fmt.Errorf("systemd did not start %s: %w", name, ctx.Err())
			}
			time.Sleep(2 * time.Millisecond)
		}
		// The manager answers one thing at a time, so after this answer it has
		// finished setting the scope up.
		return manager.CallWithContext(ctx, "org.freedesktop.DBus.Peer.Ping", 0).Err
	})
	return dir, err
}

func guestScope(pid int) (string, error) {
	start := func(weight uint64) (string, error) {
		return startScope("guest", pid, property("DelegateControllers", []string{"memory"}), property("CPUWeight", weight),
			property("IOWeight", uint64(1)), property("TasksMax", ^uint64(0)),
			// Units stop in reverse order, so at a shutdown the keeper hears first, and knows why the job ends.
			property("Before", []string{scopeName("keeper", os.Getpid())}))
	}
	// Weight 0 is CPUWeight=idle, which systemd refuses before version 252.
	dir, err := start(0)
	if errors.As(err, new(dbus.Error)) {
		return start(1)
	}
	return dir, err
}

// leaveUnit moves the keeper to a scope of its own, so that it survives when
// systemd clears away the service or the terminal that sublet ran in.
func leaveUnit() { _, _ = startScope("keeper", os.Getpid()) }

// managerCgroup returns the folder under which systemd would make a scope.
func managerCgroup() (string, error) {
	var path string
	err := askSystemd(func(ctx context.Context, manager dbus.BusObject) error {
		return manager.CallWithContext(ctx, "org.freedesktop.DBus.Properties.Get", 0,
			systemdName+".Manager", "ControlGroup").Store(&path)
	})
	return filepath.Join(proc.CgroupRoot, path), err
}
