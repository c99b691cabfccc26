package sensor

import (
	"path"
	"slices"
	"strings"
	"time"

	"sublet/internal/host/proc"
	"sublet/internal/model/user"
)

// remote sees an owner who works from elsewhere without a terminal: in sftp,
// Jupyter or VS Code. It watches the program at this end and never the SSH
// connection. So keep-alives, commands and their output are not seen at all, and
// a tunnel makes no difference.
type remote struct{ machine }

func (r remote) watch(f *feed) error {
	editors, err := newEditors(f, r.machine)
	if err != nil {
		return err
	}
	defer editors.close()
	running, sessions := &programs{machine: r.machine}, &sftpSessions{machine: r.machine}
	var last time.Time
	return f.poll(editors.saves.events.wake, func() (period, error) {
		now := time.Now()
		due := func(length time.Duration) bool { return !now.Truncate(length).Equal(last.Truncate(length)) }
		if due(programsPeriod) {
			running.refresh(now)
			sessions.track(running.of(sftpServer))
		}
		searching := due(2 * programsPeriod)
		if searching {
			if err := editors.track(running); err != nil {
				return period{}, err
			}
		}
		sessions.look(f, now)
		editors.look(f, now, due(time.Second))
		if searching {
			f.works("sftp sessions: %d, connections to Jupyter and VS Code: %d", len(sessions.byPID), len(editors.clients))
		}
		next := period{programsPeriod, programsPeriod}
		switch {
		case len(sessions.byPID) > 0 || editors.hasNotebook():
			next = period{time.Second, 125 * time.Millisecond}
		case len(editors.clients) > 0:
			next = period{time.Second, time.Second}
		}
		last = now
		return next, nil
	})
}

// programsPeriod is how often the processes are listed. One is examined when it
// is listed for the second time, which leaves out a script's short copy.
const programsPeriod = 2 * time.Second

type programKind int

const (
	unexamined programKind = iota
	otherProgram
	sftpServer
	jupyterServer
	vscodeServer
	// These helpers send windows the changes to files, and the terminals' output.
	vscodeFileWatcher
	vscodePtyHost
)

// program is a process that serves a remote owner.
type program struct {
	kind programKind
	pid  int
	user user.ID
}

// programs knows what each process is. The guest's and service accounts' are all
// otherProgram.
type programs struct {
	machine
	known map[int]program
	// renewed is when every process was last examined, for those that have since
	// become another program.
	renewed time.Time
	// newest is the last process id given out, and settled counts the refreshes
	// since it changed.
	newest  string
	settled int
}

func (p *programs) refresh(now time.Time) {
	renew := now.Sub(p.renewed) > time.Minute
	loadavg := proc.Value(p.path("/proc/loadavg"))
	if newest := loadavg[strings.LastIndexByte(loadavg, ' ')+1:]; newest != p.newest || newest == "" {
		p.newest, p.settled = newest, 0
	}
	p.settled++
	if p.settled > 2 && !renew {
		return
	}
	pids, err := p.processes().PIDs()
	if err != nil {
		return
	}
	known := make(map[int]program, len(p.known))
	for _, pid := range pids {
		one, listed := p.known[pid]
		if p.known == nil || listed && (renew || one.kind == unexamined) {
			one = p.examine(pid)
		}
		known[pid] = one
	}
	p.known = known
	if renew {
		p.renewed = now
	}
}

func (p *programs) examine(pid int) program {
	kind := kindOfProgram(strings.Split(proc.Value(p.process(pid).Path("cmdline")), "\x00"))
	// An sftp server in a container is a service, and no login to this machine.
	if kind == otherProgram || p.isGuest(pid) || kind == sftpServer && len(p.process(pid).Field("status", "NSpid")) > 1 {
		return program{kind: otherProgram}
	}
	return program{kind, pid, p.userOf(pid)}
}

func (p *programs) of(kinds ...programKind) []program {
	var found []program
	for _, one := range p.known {
		if slices.Contains(kinds, one.kind) {
			found = append(found, one)
		}
	}
	return found
}

// kindOfProgram knows a program by its command line, which is not empty.
func kindOfProgram(args []string) programKind {
	if path.Base(args[0]) == "sftp-server" || strings.HasPrefix(args[0], "sshd") && strings.HasSuffix(args[0], "@internal-sftp") {
		return sftpServer
	}
	for _, arg := range args {
		switch path.Base(arg) {
		case "jupyter-lab", "jupyter-notebook", "jupyter-nbclassic", "jupyter-server", "jupyterhub-singleuser",
			"jupyterlab", "notebook", "jupyter_server":
			return jupyterServer
		case "server-main.js", "command-shell", "serve-web":
			return vscodeServer
		case "--type=fileWatcher":
			return vscodeFileWatcher
		case "--type=ptyHost":
			return vscodePtyHost
		}
		if strings.HasSuffix(arg, "/out/node/entry") { // This is code-server.
			return vscodeServer
		}
	}
	return otherProgram
}

// sftpRequests is the fewest requests within a second that are work. Listing a
// folder takes four, and a client's keep-alive one.
const sftpRequests = 3

// sftpSessions counts each sftp server's requests by how often it has gone to
// sleep. The server forbids tracing, so its user can read little else about it.
type sftpSessions struct {
	machine
	byPID map[int]*sftpSession
}

type sftpSession struct {
	user   user.ID
	sleeps uint64
	// requests counts those of the burst that was first seen at began.
	requests uint64
	began    time.Time
}

func (s *sftpSessions) track(servers []program) {
	byPID := map[int]*sftpSession{}
	for _, p := range servers {
		if byPID[p.pid] = s.byPID[p.pid]; byPID[p.pid] == nil {
			byPID[p.pid] = &sftpSession{user: p.user, sleeps: s.sleeps(p.pid)}
		}
	}
	s.byPID = byPID
}

func (s *sftpSessions) look(f *feed, now time.Time) {
	for pid, session := range s.byPID {
		sleeps := s.sleeps(pid)
		if sleeps <= session.sleeps {
			continue
		}
		if now.Sub(session.began) > 1500*time.Millisecond {
			session.requests, session.began = 0, now
		}
		session.requests += sleeps - session.sleeps
		session.sleeps = sleeps
		if session.requests >= sftpRequests {
			f.sawUser(session.user, now)
		}
	}
}
