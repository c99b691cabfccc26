package sensor

import (
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"sublet/internal/model/user"
)

const (
	// These bound what VS Code's helpers write in a second with nothing to tell.
	fileWatcherNoise, ptyHostNoise = 150, 40
	// echoTime is how long a window goes on answering what a helper told it.
	echoTime = 10 * time.Second
)

// editors sees work in Jupyter and VS Code, by the number of bytes that each of
// their clients sends.
type editors struct {
	machine
	diag    *sockDiag
	saves   *saves
	clients map[socketID]*client
	helpers map[program]uint64
	// told is when a helper of each user's last sent the windows something.
	told map[user.ID]time.Time
}

// client is a connection that an editor has accepted.
type client struct {
	editor   program
	received uint64
	notebook notebookTraffic
	typing   typingTraffic
	// peer is the inode of the other end, if that is on this machine and has not
	// yet been looked for among the guest's files.
	peer    uint32
	isGuest bool
}

func newEditors(f *feed, m machine) (*editors, error) {
	diag, err := openSockDiag()
	if err != nil {
		return nil, err
	}
	return &editors{machine: m, diag: diag, saves: &saves{events: newInotify(f, "")}, told: map[user.ID]time.Time{}}, nil
}

func (e *editors) close() {
	e.diag.close()
	e.saves.events.close()
}

// track finds the editors' connections, helpers and histories.
func (e *editors) track(running *programs) error {
	helpers := map[program]uint64{}
	for _, p := range running.of(vscodeFileWatcher, vscodePtyHost) {
		if helpers[p] = e.helpers[p]; helpers[p] == 0 {
			helpers[p] = e.bytesWritten(p.pid)
		}
	}
	e.helpers = helpers
	holders := map[string]program{}
	for _, p := range running.of(jupyterServer, vscodeServer) {
		for _, file := range e.process(p.pid).OpenFiles() {
			holders[file] = p
		}
	}
	e.saves.track(holders)
	if len(holders) == 0 {
		e.clients = nil
		return nil
	}
	return e.findClients(holders)
}

// findClients goes by the listening port, since VS Code hands connections on to
// other processes.
func (e *editors) findClients(holders map[string]program) error {
	listeners, err := e.diag.list(unix.BPF_TCP_LISTEN)
	if err != nil {
		return err
	}
	listeners = slices.DeleteFunc(listeners, func(s tcpSocket) bool { return holders[socketFile(s.inode)] == program{} })
	connections, err := e.diag.list(unix.BPF_TCP_ESTABLISHED)
	if err != nil {
		return err
	}
	clients := map[socketID]*client{}
	for _, s := range connections {
		i := slices.IndexFunc(listeners, func(l tcpSocket) bool { return accepts(l.id.local(), s.id.local()) })
		if i < 0 {
			continue
		}
		if clients[s.id] = e.clients[s.id]; clients[s.id] == nil {
			clients[s.id] = &client{editor: holders[socketFile(listeners[i].inode)], received: s.received, peer: peerOf(s, connections)}
		}
	}
	e.clients = clients
	return nil
}

func accepts(listener, local netip.AddrPort) bool {
	return listener == local || listener.Addr().IsUnspecified() && listener.Port() == local.Port()
}

func peerOf(s tcpSocket, all []tcpSocket) (inode uint32) {
	for _, other := range all {
		if other.id.local() == s.id.peer() && other.id.peer() == s.id.local() {
			return other.inode
		}
	}
	return 0
}

func socketFile(inode uint32) string { return fmt.Sprintf("socket:[%d]", inode) }

func (e *editors) hasNotebook() bool {
	for _, c := range e.clients {
		if c.notebook.isWebSocket {
			return true
		}
	}
	return false
}

// look reports work. Only a notebook is looked at more than once a second.
func (e *editors) look(f *feed, now time.Time, newSecond bool) {
	e.saves.look(f)
	if newSecond {
		e.lookAtHelpers(now)
	}
	for id, c := range e.clients {
		if !newSecond && !c.notebook.isWebSocket {
			continue
		}
		s, open := e.diag.get(id)
		if !open || s.received < c.received {
			continue
		}
		var at time.Time
		size := s.received - c.received
		if c.editor.kind == jupyterServer {
			at = c.notebook.add(size, now)
		} else if c.typing.add(size, now.Sub(e.told[c.editor.user]) < echoTime) {
			at = now
		}
		c.received = s.received
		if !at.IsZero() && !e.isGuests(c) {
			f.sawUser(c.editor.user, at)
		}
	}
}

// lookAtHelpers is needed because a window answers a changed file or a
// terminal's output with the same traffic as it makes for typing.
func (e *editors) lookAtHelpers(now time.Time) {
	for p, before := range e.helpers {
		noise := uint64(fileWatcherNoise)
		if p.kind == vscodePtyHost {
			noise = ptyHostNoise
		}
		if e.helpers[p] = e.bytesWritten(p.pid); e.helpers[p] > before+noise {
			e.told[p.user] = now
		}
	}
}

// isGuests reports whether the guest is at the other end of a connection.
func (e *editors) isGuests(c *client) bool {
	if c.peer != 0 {
		c.isGuest, c.peer = e.guestHasOpen(socketFile(c.peer)), 0
	}
	return c.isGuest
}

// historyWatches bounds the watches on one history, since VS Code needs the
// user's allowance itself.
const historyWatches = 256

// saves sees a file being saved in VS Code, whose server then adds a copy to its
// local history. The history has a folder for each file.
type saves struct {
	events    *inotify
	histories map[string]*history
}

type history struct {
	user     user.ID
	modified time.Time
	watches  []int
}

// track finds each server's history beside the log that it holds open, which is
// logs/TIME/remoteagent.log.
func (s *saves) track(holders map[string]program) {
	histories := map[string]*history{}
	for file, p := range holders {
		if filepath.Base(file) != "remoteagent.log" {
			continue
		}
		dir := filepath.Join(file, "../../../User/History")
		info, err := os.Stat(dir)
		if err != nil {
			continue
		}
		if histories[dir] = s.histories[dir]; histories[dir] == nil || !histories[dir].modified.Equal(info.ModTime()) {
			histories[dir] = &history{p.user, info.ModTime(), s.watch(dir)}
		}
	}
	for dir, old := range s.histories {
		for _, watch := range old.watches {
			if current := histories[dir]; current != old && (current == nil || !slices.Contains(current.watches, watch)) {
				s.events.remove(watch)
			}
		}
	}
	s.histories = histories
}

// watch covers a history, and the folders of the files that were saved last.
func (s *saves) watch(dir string) []int {
	modified := map[string]time.Time{}
	for _, folder := range entries(dir, "*") {
		if info, err := os.Lstat(folder); err == nil {
			modified[folder] = info.ModTime()
		}
	}
	folders := slices.SortedFunc(maps.Keys(modified), func(a, b string) int { return modified[b].Compare(modified[a]) })
	var watches []int
	for _, folder := range append(folders[:min(len(folders), historyWatches)], dir) {
		watches = append(watches, s.events.add(folder, unix.IN_CREATE|unix.IN_ONLYDIR|unix.IN_DONT_FOLLOW))
	}
	return watches
}

func (s *saves) look(f *feed) {
	for watch, at := range s.events.take() {
		for _, h := range s.histories {
			if slices.Contains(h.watches, watch) {
				f.sawUser(h.user, at)
			}
		}
	}
}
