package sensor

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"sublet/internal/host/account"
	"sublet/internal/host/proc"
	"sublet/internal/model/user"
)

// desktops finds the graphical sessions, and starts and stops their sensors.
type desktops struct {
	machine
	loggedIn *loginList
	// logind is nil in the Session role.
	logind *feed
	// started holds the sensors that this one started.
	started map[source]*feed
}

func (d *desktops) watch(f *feed) error {
	if d.logind != nil && !f.await(d.logind) {
		return nil
	}
	return f.poll(d.loggedIn.changed, func() (period, error) {
		sessions, known := d.loggedIn.list()
		found := d.find(sessions, known)
		uncovered := false
		f.set.update(func() {
			d.reconcile(f.set, found, sessions)
			uncovered = slices.ContainsFunc(found, func(one desktop) bool { return f.set.uncovered(one) != "" })
		})
		f.works("graphical sessions: %d", len(found))
		next := slowPeriod
		if uncovered {
			next.calm = next.alert // A new session's sockets come a moment after it.
		}
		return next, nil
	})
}

// reconcile runs one sensor for each source. The caller holds the Set's lock.
func (d *desktops) reconcile(s *Set, found []desktop, sessions []session) {
	s.topology.desktops = found
	wanted := map[source]*feed{}
	for _, one := range found {
		for _, src := range one.sources {
			wanted[src] = cmp.Or(wanted[src], d.started[src])
			if wanted[src] == nil {
				wanted[src] = s.start(src, d.sensorFor(src, sessions))
				wanted[src].user = one.user
			}
		}
	}
	for src, f := range d.started {
		if wanted[src] == nil {
			s.stop(f)
		}
	}
	d.started = wanted
}

func (d *desktops) sensorFor(src source, sessions []session) sensor {
	switch src.name {
	case x11Name:
		uid := os.Getuid()
		if i := slices.IndexFunc(sessions, func(s session) bool { return localDisplay(s.display) == src.place }); i >= 0 {
			uid = sessions[i].uid
		}
		return &x11{machine: d.machine, uid: uid}
	case waylandName:
		return wayland{d.machine}
	case gnomeName:
		return gnome{}
	}
	return desktopInhibitors{}
}

// find lists the desktops. Where logind lists the sessions, a
// variable that names a dead display is merely out of date.
func (d *desktops) find(sessions []session, fromLogind bool) []desktop {
	var found []desktop
	for _, s := range sessions {
		// A session in the background gets no input until it is switched to.
		if s.isGraphical() && s.active {
			found = append(found, d.ofSession(s))
		}
	}
	// A desktop is new if its first source, its display, is no other's.
	add := func(one desktop) {
		if len(one.sources) == 0 || !slices.ContainsFunc(found, func(other desktop) bool {
			return slices.Contains(other.sources, one.sources[0])
		}) {
			one.user, one.sources = Anyone, append(one.sources, d.busSources(one, os.Getuid())...)
			found = append(found, one)
		}
	}
	if one, ok := d.ofEnvironment(); ok && (len(one.sources) > 0 || !fromLogind) {
		one.unconfirmed = fromLogind
		add(one)
	}
	for _, src := range d.waylandSources(os.Getuid()) {
		add(desktop{label: "the Wayland display " + src.place, wayland: true, unconfirmed: true, sources: []source{src}})
	}
	if d.role == Session {
		return found
	}
	for display, server := range d.xorgServers {
		// Under logind this is startx, unless the server is a greeter's. A VNC server
		// needs no session, since it outlives the login that started it.
		if !fromLogind || server.vnc && !account.IsSystem(server.user) || slices.ContainsFunc(sessions, func(s session) bool {
			return s.owner() == server.user && s.kind == "tty" && s.seat != "" && s.active
		}) {
			add(desktop{label: "the X display " + display, unconfirmed: true, sources: []source{{x11Name, display}}})
		}
	}
	return found
}

func (d *desktops) ofSession(s session) desktop {
	one := desktop{
		label: fmt.Sprintf("%s's graphical session %s", s.user, s.id),
		user:  s.owner(), wayland: s.kind != "x11", seated: s.seat != "",
	}
	switch display := localDisplay(s.display); {
	case one.wayland:
		one.sources = d.waylandSources(s.uid)
	case display != "":
		one.sources = []source{{x11Name, display}}
	default:
		// GDM may not tell logind the display, but runs the server as the user.
		for _, socket := range entries(d.path(x11Sockets), "X[0-9]*") {
			if ownerOf(socket) == s.uid {
				one.sources = append(one.sources, source{x11Name, ":" + filepath.Base(socket)[1:]})
			}
		}
	}
	one.sources = append(one.sources, d.busSources(one, s.uid)...)
	return one
}

// ofEnvironment leaves DISPLAY alone under Wayland, where to connect would
// start Xwayland for nothing.
func (d *desktops) ofEnvironment() (desktop, bool) {
	uid := os.Getuid()
	socket, display, kind := d.getenv("WAYLAND_DISPLAY"), localDisplay(d.getenv("DISPLAY")), d.getenv("XDG_SESSION_TYPE")
	switch {
	case socket != "":
		if !filepath.IsAbs(socket) {
			socket = filepath.Join(d.runtimeDir(uid), socket)
		}
		return desktop{label: "the Wayland display " + socket, wayland: true, sources: []source{{waylandName, socket}}}, true
	case kind == "wayland":
		return desktop{label: "this Wayland session", wayland: true, sources: d.waylandSources(uid)}, true
	case display != "":
		// The Wayland sockets stand in if it turns out to be Xwayland.
		sources := append([]source{{x11Name, display}}, d.waylandSources(uid)...)
		return desktop{label: "the X display " + display, sources: sources}, true
	}
	return desktop{label: "this X session"}, kind == "x11"
}

func (d *desktops) waylandSources(uid int) []source {
	var sources []source
	for _, path := range entries(d.runtimeDir(uid), "wayland-*") {
		if filepath.Ext(path) == "" { // Lock files lie beside the sockets.
			sources = append(sources, source{waylandName, path})
		}
	}
	return sources
}

// busSources leaves Mutter alone under X, where it passes on every reset of the
// server's idle time as input.
func (d *desktops) busSources(one desktop, uid int) []source {
	address, ok := d.sessionBus(uid)
	switch {
	case !ok:
		return nil
	case one.wayland || slices.ContainsFunc(one.sources, func(src source) bool { return src.name == waylandName }):
		return []source{{gnomeName, address}, {inhibitorName, address}}
	}
	return []source{{inhibitorName, address}}
}

type xorgServer struct {
	user user.ID
	vnc  bool
}

// xorgServers yields the display of each X server that a person can
// sit at, going by the lock files. Xvfb and its like are not among them.
func (d *desktops) xorgServers(yield func(display string, server xorgServer) bool) {
	for _, socket := range entries(d.path(x11Sockets), "X[0-9]*") {
		number := filepath.Base(socket)[1:]
		lock := readSmallFile(d.path("/tmp/.X" + number + "-lock"))
		pid, err := strconv.Atoi(strings.TrimSpace(string(lock)))
		if err != nil {
			continue
		}
		name := proc.Value(d.process(pid).Path("comm"))
		if slices.Contains([]string{"X", "Xorg", "Xvnc", "Xtigervnc"}, name) && !d.isGuest(pid) &&
			!yield(":"+number, xorgServer{d.userOf(pid), strings.HasSuffix(name, "vnc")}) {
			return
		}
	}
}
