package sensor

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/godbus/dbus/v5"
)

const propertiesInterface = "org.freedesktop.DBus.Properties"

// service is one object of a D-Bus service, and the interface to call it by.
type service struct {
	name  string
	path  dbus.ObjectPath
	iface string
}

// These are the services that the sensors ask.
var (
	logindService          = service{"org.freedesktop.login1", "/org/freedesktop/login1", "org.freedesktop.login1.Manager"}
	upowerService          = namedService("org.freedesktop.UPower", "/org/freedesktop/UPower")
	mutterService          = namedService("org.gnome.Mutter.IdleMonitor", "/org/gnome/Mutter/IdleMonitor/Core")
	gnomeSessionService    = namedService("org.gnome.SessionManager", "/org/gnome/SessionManager")
	plasmaPowerService     = namedService("org.kde.Solid.PowerManagement.PolicyAgent", "/org/kde/Solid/PowerManagement/PolicyAgent")
	xfcePowerService       = service{"org.xfce.PowerManager", "/org/freedesktop/PowerManagement/Inhibit", "org.freedesktop.PowerManagement.Inhibit"}
	xfceScreenSaverService = namedService("org.xfce.ScreenSaver", "/org/xfce/ScreenSaver")
)

// namedService returns a service whose interface has the same name as it does.
func namedService(name string, path dbus.ObjectPath) service { return service{name, path, name} }

// bus is a private D-Bus connection. It closes when its context ends.
type bus struct {
	*dbus.Conn
	// wake is signalled by each signal subscribed to, and when the bus is lost.
	wake chan struct{}
	// observer, if set, sees each signal before any later message is read. It must
	// not block.
	observer atomic.Pointer[func(busSignal)]
}

// busSignal is a signal's name, body and addresses.
type busSignal struct {
	member, sender string
	// broadcast is set if it had no destination, and so passed a match rule.
	broadcast bool
	body      []any
}

func (b *bus) observe(observer func(busSignal)) { b.observer.Store(&observer) }

func (b *bus) intercept(m *dbus.Message) {
	if observer := b.observer.Load(); observer != nil && m.Type == dbus.TypeSignal {
		header := func(field dbus.HeaderField) string { return valueOf[string](m.Headers[field]) }
		(*observer)(busSignal{header(dbus.FieldMember), header(dbus.FieldSender), header(dbus.FieldDestination) == "", m.Body})
	}
}

// catchUp returns once every signal that the bus had sent has been observed, or
// after a time that no reclaim should notice.
func (b *bus) catchUp() {
	ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
	defer cancel()
	b.BusObject().CallWithContext(ctx, "org.freedesktop.DBus.GetId", 0)
}

func (m machine) systemBus() string {
	return cmp.Or(m.getenv("DBUS_SYSTEM_BUS_ADDRESS"), busAddress(m.path("/run/dbus/system_bus_socket")))
}

// sessionBus returns a user's bus. A user's bus admits nobody else, not even root.
func (m machine) sessionBus(uid int) (address string, ok bool) {
	if uid != os.Getuid() {
		return "", false
	}
	if address := m.getenv("DBUS_SESSION_BUS_ADDRESS"); address != "" {
		return address, true
	}
	socket := m.runtimeDir(uid) + "/bus"
	return busAddress(socket), exists(socket)
}

func busAddress(socket string) string { return "unix:path=" + dbus.EscapeBusAddressValue(socket) }

// connect takes local addresses only, so that it never starts a bus.
func connect(ctx context.Context, address string) (*bus, error) {
	local := slices.DeleteFunc(strings.Split(address, ";"), func(a string) bool { return !strings.HasPrefix(a, "unix:") })
	if len(local) == 0 {
		return nil, absent("%s is not a local bus", address)
	}
	b := &bus{wake: make(chan struct{}, 1)}
	conn, err := dbus.Connect(strings.Join(local, ";"), dbus.WithContext(ctx), dbus.WithIncomingInterceptor(b.intercept))
	if nobodyListens(err) {
		return nil, absent("no bus at %s", address)
	} else if err != nil {
		return nil, err
	}
	b.Conn = conn
	signals := make(chan *dbus.Signal, 16)
	conn.Signal(signals)
	go func() {
		for signal := range signals {
			if signal.Name != "org.freedesktop.DBus.NameAcquired" {
				notify(b.wake)
			}
		}
		notify(b.wake)
	}()
	return b, nil
}

// connectTo connects, and subscribes to those of a service's signals that match.
func connectTo(ctx context.Context, address string, s service, match ...dbus.MatchOption) (*bus, error) {
	b, err := connect(ctx, address)
	if err != nil {
		return nil, err
	}
	if err := b.subscribe(s, match...); err != nil {
		_ = b.Close()
		return nil, err
	}
	return b, nil
}

// subscribe asks to be woken by a service's signals, and when it comes or goes.
// A signal is only a reason to ask again, since any client can forge one.
func (b *bus) subscribe(s service, match ...dbus.MatchOption) error {
	return errors.Join(b.AddMatchSignal(append(match, dbus.WithMatchSender(s.name))...), b.follow(s))
}

// follow asks to be woken when a service comes or goes.
func (b *bus) follow(s service) error {
	return b.AddMatchSignal(dbus.WithMatchSender("org.freedesktop.DBus"),
		dbus.WithMatchMember("NameOwnerChanged"), dbus.WithMatchArg(0, s.name))
}

// owner returns the unique name of the client that now provides a service.
func (b *bus) owner(s service) (name string, err error) {
	err = b.BusObject().Call("org.freedesktop.DBus.GetNameOwner", 0, s.name).Store(&name)
	return name, err
}

func (b *bus) has(s service) bool {
	_, err := b.owner(s)
	return err == nil
}

// call never starts the service.
func (b *bus) call(s service, method string, args ...any) *dbus.Call {
	return b.Object(s.name, s.path).Call(s.iface+"."+method, dbus.FlagNoAutoStart, args...)
}

func (b *bus) property(s service, name string, value any) error {
	return b.call(service{s.name, s.path, propertiesInterface}, "Get", s.iface, name).Store(value)
}

// poll calls look now, at each signal and at each tick. It outlasts the absence
// of a service, and ends at any other error.
func (b *bus) poll(f *feed, missing string, look func() (period, error)) error {
	return f.poll(b.wake, func() (period, error) {
		next, err := look()
		if noSuchService(err) {
			f.fail(absent("%s", missing))
			return rarePeriod, nil
		}
		return next, err
	})
}

func noSuchService(err error) bool {
	return isBusError(err, "ServiceUnknown", "NameHasNoOwner", "UnknownObject", "UnknownMethod", "UnknownInterface")
}

func isBusError(err error, names ...string) bool {
	cause, ok := errors.AsType[dbus.Error](err)
	return ok && slices.Contains(names, strings.TrimPrefix(cause.Name, "org.freedesktop.DBus.Error."))
}
