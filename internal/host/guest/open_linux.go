package guest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	socketName = "keeper.sock"
	lockName   = "keeper.lock"
)

// Open adopts the guest that was left in the state folder, or makes a keeper
// for a new one. It does not start or thaw the command. The error matches
// exec.ErrNotFound or fs.ErrPermission only if the command cannot be run.
func Open(spec Spec) (*Guest, error) {
	wanted, err := spec.terms()
	if err != nil {
		return nil, err
	}
	g, err := adoptOrSpawn(spec, wanted)
	if errors.Is(err, fs.ErrPermission) {
		return nil, errors.New(err.Error())
	}
	if err != nil {
		return nil, err
	}
	g.terms, g.stdio = wanted, [3]*os.File{spec.Stdin, spec.Stdout, spec.Stderr}
	if err := g.call(request{Verb: verbSetUp, Terms: &wanted}); err != nil {
		_ = g.Close()
		return nil, err
	}
	return g, nil
}

// Adopt takes over the guest that was left in the state folder, on the terms
// that it had. If it is started again, it gets this process's streams.
func Adopt(stateDir string) (*Guest, error) {
	f, err := openFolder(stateDir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNone
	}
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.adopt()
}

func (s Spec) terms() (terms, error) {
	switch {
	case len(s.Command) == 0:
		return terms{}, errors.New("the guest has no command")
	case s.Grace < 0:
		return terms{}, fmt.Errorf("the grace period %v is negative", s.Grace)
	}
	path, err := findCommand(s.Command[0])
	if err != nil {
		return terms{}, fmt.Errorf("cannot run %q: %w", s.Command[0], err)
	}
	dir, _ := unix.Getwd()
	t := terms{
		Dir:       []byte(dir),
		Path:      []byte(path),
		Terminate: s.OnReclaim == Terminate,
		Signal:    cmp.Or(s.Signal, unix.SIGTERM),
		Grace:     cmp.Or(s.Grace, DefaultGrace),
	}
	for _, word := range s.Command {
		t.Command = append(t.Command, []byte(word))
	}
	return t, nil
}

// noSuchFile is a path that does not exist. It matches exec.ErrNotFound, whose
// own text speaks of $PATH.
type noSuchFile struct{}

func (noSuchFile) Error() string        { return "no such file" }
func (noSuchFile) Is(target error) bool { return target == exec.ErrNotFound }

func findCommand(name string) (string, error) {
	path, err := exec.LookPath(name)
	switch {
	case err == nil || errors.Is(err, exec.ErrDot):
		return path, nil
	case errors.Is(err, exec.ErrNotFound):
		return "", exec.ErrNotFound
	case errors.Is(err, unix.EISDIR):
		return "", fmt.Errorf("it is a folder: %w", fs.ErrPermission)
	case errors.Is(err, fs.ErrPermission):
		return "", fs.ErrPermission
	}
	return "", noSuchFile{}
}

func adoptOrSpawn(spec Spec, wanted terms) (*Guest, error) {
	if err := os.MkdirAll(spec.StateDir, 0o700); err != nil {
		return nil, fmt.Errorf("make the state folder: %w", err)
	}
	f, err := openFolder(spec.StateDir)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	lock, err := f.lock()
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	g, err := f.adopt()
	switch {
	case errors.Is(err, ErrNone):
		return f.spawn()
	case err != nil || slices.Equal(g.Command(), spec.Command) && slices.Equal(g.terms.Dir, wanted.Dir):
		return g, err
	case !g.current().alive():
		// Only the exit status of that other command was left.
		if err := g.hangUp(true); err != nil {
			return nil, err
		}
		return f.spawn()
	}
	_ = g.Close()
	return nil, fmt.Errorf("%w in %s: resume it with `sublet run --state-dir %s -- %s` from %s, end it with `kill %d`, or give another --state-dir",
		ErrOtherCommand, spec.StateDir, quote(spec.StateDir), quote(g.Command()...), quote(string(g.terms.Dir)), g.keeper)
}

// quote writes words so that a person can paste them into a shell.
func quote(words ...string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.,:@%"
	quoted := slices.Clone(words)
	for i, word := range words {
		if word == "" || strings.Trim(word, plain) != "" {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// folder is an open state folder.
type folder struct{ *os.File }

func openFolder(path string) (folder, error) {
	dir, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return folder{}, fmt.Errorf("state folder: %w", err)
	}
	return folder{dir}, nil
}

// path names a file through the descriptor, which keeps it within the 108 bytes
// that a socket's address may have.
func (f folder) path(name string) string { return fmt.Sprintf("/proc/self/fd/%d/%s", f.Fd(), name) }

func (f folder) address() *net.UnixAddr { return &net.UnixAddr{Net: "unix", Name: f.path(socketName)} }

// failed names the folder instead of the descriptor's path.
func (f folder) failed(doing string, err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno
	}
	return fmt.Errorf("%s in %s: %w", doing, f.Name(), err)
}

// lock keeps two agents from each making a keeper.
func (f folder) lock() (*os.File, error) {
	file, err := os.OpenFile(f.path(lockName), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, f.failed("create "+lockName, err)
	}
	if err := unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}); err != nil {
		_ = file.Close()
		if errors.Is(err, unix.EAGAIN) {
			return nil, fmt.Errorf("%w in %s", ErrBusy, f.Name())
		}
		return nil, f.failed("lock "+lockName, err)
	}
	return file, nil
}

func (f folder) adopt() (*Guest, error) {
	conn, err := net.DialUnix("unix", nil, f.address())
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ECONNREFUSED) {
		return nil, ErrNone
	}
	if err != nil {
		return nil, f.failed("reach the keeper", err)
	}
	g, err := f.attach(newLink(conn))
	if err == nil {
		g.adopted = true
	}
	return g, err
}

// attach reads the keeper's greeting. It closes the link if it fails.
func (f folder) attach(l *link) (g *Guest, err error) {
	defer func() {
		if err != nil {
			l.close()
		}
	}()
	if !l.sameUser() {
		return nil, fmt.Errorf("the guest in %s belongs to another user", f.Name())
	}
	var greeting notice
	_ = l.conn.SetReadDeadline(time.Now().Add(answerPatience))
	err = l.decoder.Decode(&greeting)
	_ = l.conn.SetReadDeadline(time.Time{})
	switch h := greeting.Hello; {
	case errors.Is(err, io.EOF) || errors.Is(err, unix.ECONNRESET):
		return nil, ErrNone
	case h != nil && h.Version > protocolVersion:
		return nil, fmt.Errorf("the guest in %s was left by a newer sublet (keeper protocol %d, not %d): resume it with that, or end it with `kill %d`",
			f.Name(), h.Version, protocolVersion, h.PID)
	case err != nil:
		return nil, f.failed("hear from the keeper", err)
	case h == nil:
		return nil, fmt.Errorf("what listens on %s in %s is not a keeper", socketName, f.Name())
	case h.Busy:
		return nil, fmt.Errorf("%w in %s", ErrBusy, f.Name())
	}
	return newGuest(l, greeting)
}

// spawn connects before it starts the keeper, which therefore always finds its
// agent, or finds that it has died.
func (f folder) spawn() (*Guest, error) {
	socket, err := f.listen()
	if err != nil {
		return nil, f.failed("create "+socketName, err)
	}
	conn, err := net.DialUnix("unix", nil, f.address())
	if err != nil {
		_ = socket.Close()
		return nil, f.failed("reach the keeper", err)
	}
	keeper := &exec.Cmd{
		Path:        ownBinary,
		Args:        []string{keeperName},
		ExtraFiles:  []*os.File{socket, f.File},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	err = keeper.Start()
	_ = socket.Close()
	if err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("start the keeper: %w", err)
	}
	go func() { _ = keeper.Wait() }()
	g, err := f.attach(newLink(conn))
	if errors.Is(err, ErrNone) {
		return nil, errors.New("the keeper exited as soon as it was started")
	}
	return g, err
}

func (f folder) listen() (*os.File, error) {
	_ = os.Remove(f.path(socketName))
	listener, err := net.ListenUnix("unix", f.address())
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	defer listener.Close()
	if err := os.Chmod(f.path(socketName), 0o600); err != nil {
		return nil, err
	}
	return listener.File()
}
