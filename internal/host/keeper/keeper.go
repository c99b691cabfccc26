// Package keeper links an agent to a keeper: a process that outlives the agent, and
// acts for the owner if the agent dies or hangs.
//
// A keeper is this program in a role of package self, in a session of its own. It
// listens on a socket in a state folder, and serves one agent at a time. The agent does:
//
//	folder, err := kind.Open(stateDir)
//	client, err := folder.Attach() // takes over; on ErrNone, folder.Start()
//	client.Watch(keeper.Hooks{})
//	err = client.SetUp(settings)
//	client.Beat() // at least once a second
//
// The role's main function does:
//
//	server, err := kind.Listen(handler)
//	for !finished {
//		select {
//		case step := <-server.Steps():
//			step() // may call the handler
//		case <-ticker.C:
//		}
//		if !server.Attached() || server.Silence() > limit {
//			// Act for the owner.
//		}
//	}
//	server.Withdraw()
package keeper

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"sublet/internal/host/proc"
)

var (
	// ErrNone means that no keeper listens in the folder.
	ErrNone = errors.New("no keeper is left in the state folder")
	// ErrBusy means that another agent is attached to the keeper, or is starting one.
	ErrBusy = errors.New("another sublet is attached to the keeper")
	// ErrLost means that the keeper has died or does not answer.
	ErrLost = errors.New("the keeper is gone")
)

// Kind is one sort of keeper. A folder can have one keeper of each kind.
type Kind struct {
	// Role is the name of the self.Role whose main function calls Listen.
	Role string
	// Name begins the names of the keeper's files in the folder.
	Name string
	// Keeps names, in messages, what the keeper looks after.
	Keeps string
}

func (k Kind) socket() string { return k.Name + ".sock" }

// FolderOf returns a link to the state folder of a process that is a keeper of this
// kind, and "" for any other process.
func (k Kind) FolderOf(pid int) string {
	if args := proc.Of(pid).Args(); len(args) == 0 || args[0] != k.Role {
		return ""
	}
	return proc.Of(pid).Path(fmt.Sprint("fd/", folderFD))
}

// Folder is an open state folder. A Client does not need it to stay open.
type Folder struct {
	kind Kind
	path string
	dir  directory
}

// Open opens a state folder that exists.
func (k Kind) Open(path string) (*Folder, error) {
	dir, err := openDirectory(path)
	if err != nil {
		return nil, fmt.Errorf("state folder: %w", err)
	}
	return &Folder{k, path, dir}, nil
}

// Close closes the folder.
func (f *Folder) Close() { _ = f.dir.Close() }

// failed names the folder, in place of the path by which the system reached it.
func (f *Folder) failed(doing string, err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno
	}
	return fmt.Errorf("%s in %s: %w", doing, f.path, err)
}

// Lock keeps two agents from each starting a keeper, until the result is closed.
func (f *Folder) Lock() (io.Closer, error) {
	name := f.kind.Name + ".lock"
	file, err := f.dir.create(name)
	if err != nil {
		return nil, f.failed("create "+name, err)
	}
	err = f.dir.lock(file)
	if err == nil {
		return file, nil
	}
	_ = file.Close()
	if errors.Is(err, ErrBusy) {
		return nil, err
	}
	return nil, f.failed("lock "+name, err)
}

// Attach takes over the keeper that an earlier agent left.
func (f *Folder) Attach() (*Client, error) {
	c, err := f.dir.dial(f.kind.socket())
	if errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ECONNREFUSED) {
		return nil, ErrNone
	}
	if err != nil {
		return nil, f.failed("reach the keeper", err)
	}
	return f.newClient(c)
}

// Start starts a keeper, whose socket replaces that of any earlier one. It connects
// first, so the keeper always finds its agent, or finds that it has died.
func (f *Folder) Start() (*Client, error) {
	socket, err := f.dir.listen(f.kind.socket())
	if err != nil {
		return nil, f.failed("create "+f.kind.socket(), err)
	}
	c, err := f.dir.dial(f.kind.socket())
	if err != nil {
		_ = socket.Close()
		return nil, f.failed("reach the keeper", err)
	}
	err = f.dir.spawn(f.kind.Role, socket)
	_ = socket.Close()
	if err != nil {
		_ = c.Close()
		return nil, fmt.Errorf("start the keeper: %w", err)
	}
	client, err := f.newClient(c)
	if errors.Is(err, ErrNone) {
		return nil, errors.New("the keeper exited as soon as it was started")
	}
	return client, err
}

// newClient closes the connection if it fails.
func (f *Folder) newClient(c conn) (*Client, error) {
	l := newLink(c)
	greeting, err := f.readGreeting(l)
	if err != nil {
		l.close()
		return nil, err
	}
	return &Client{
		Greeting: greeting,
		keeps:    f.kind.Keeps,
		link:     l,
		beats:    make(chan struct{}, 1),
		answers:  make(chan Message, 1),
		done:     make(chan struct{}),
	}, nil
}

func (f *Folder) readGreeting(l *link) (Message, error) {
	if !l.conn.sameUser() {
		return Message{}, fmt.Errorf("the %s in %s belongs to another user", f.kind.Keeps, f.path)
	}
	_ = l.conn.SetReadDeadline(time.Now().Add(answerTimeout))
	m, err := l.receive()
	_ = l.conn.SetReadDeadline(time.Time{})
	switch h := m.Hello; {
	case errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET):
		return m, ErrNone
	case h != nil && h.Version > version:
		return m, fmt.Errorf("the %s in %s was left by a newer sublet (keeper protocol %d, not %d): resume it with that, or end it with `kill %d`",
			f.kind.Keeps, f.path, h.Version, version, h.PID)
	case err != nil:
		return m, f.failed("hear from the keeper", err)
	case h == nil:
		return m, fmt.Errorf("what listens on %s in %s is not a keeper", f.kind.socket(), f.path)
	case h.Busy:
		return m, ErrBusy
	}
	return m, nil
}

// CloseAll closes the files that came with a request.
func CloseAll(files []*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}
