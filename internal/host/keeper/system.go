package keeper

import (
	"io"
	"os"
	"time"
)

// A keeper is started with its listening socket and its state folder open.
const (
	listenerFD = 3
	folderFD   = 4
)

// directory is a state folder as the agent uses it. Each system has an openDirectory.
type directory interface {
	io.Closer
	create(name string) (*os.File, error)
	// lock does not wait. It returns ErrBusy if another has the lock.
	lock(*os.File) error
	// listen makes a socket that only this user can reach, in place of any other.
	listen(name string) (*os.File, error)
	dial(name string) (conn, error)
	// spawn starts a keeper that no signal to the agent's terminal or group reaches.
	spawn(role string, socket *os.File) error
}

// listener is the socket as the keeper uses it. Each system has an inheritListener.
type listener interface {
	accept() (conn, error)
	// reachable reports whether the socket is still to be found in the state folder.
	reachable() bool
	// remove takes the socket out of the folder, if it is reachable.
	remove()
}

// conn is a stream between two processes, which can carry open files.
type conn interface {
	io.ReadCloser
	SetReadDeadline(time.Time) error
	// write gives up on a peer that has stopped reading.
	write(text []byte, files []*os.File) error
	// takeFiles returns the files that have come with what was read.
	takeFiles() []*os.File
	// hungUp reports whether the peer has gone, also if some of its bytes are unread.
	hungUp() bool
	// sameUser reports whether the peer runs as this process's user.
	sameUser() bool
}
