package guest

import (
	"encoding/json"
	"errors"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// protocolVersion changes when a message changes its meaning. A new field or
// verb needs no new version: unknown fields are ignored, and unknown verbs
// refused. The keeper speaks first, and the agent decides whether it can follow.
const protocolVersion = 1

// sendPatience bounds a write to a peer that has stopped reading.
const sendPatience = time.Second

type verb string

const (
	verbSetUp   verb = "set-up"
	verbRun     verb = "run"
	verbReclaim verb = "reclaim"
	verbBeat    verb = "beat"
	verbStop    verb = "stop"
	verbSignal  verb = "signal"
	verbClose   verb = "close"
)

// request goes from agent to keeper. One with an ID is answered.
type request struct {
	ID     uint64         `json:"id,omitempty"`
	Verb   verb           `json:"verb"`
	Terms  *terms         `json:"terms,omitempty"`
	Memory int64          `json:"memory,omitempty"`
	Signal syscall.Signal `json:"signal,omitempty"`
	// Forget, on closing, says that the exit status has been taken.
	Forget bool `json:"forget,omitempty"`
	// stdio travels beside a run request, as descriptors.
	stdio []*os.File
}

// terms is the part of a Spec that the keeper needs. Paths and arguments are
// bytes because JSON strings hold only UTF-8.
type terms struct {
	Path    []byte   `json:"path"`
	Command [][]byte `json:"command"`
	// Dir is the working directory, which tells apart two jobs with one command.
	Dir       []byte         `json:"dir"`
	Terminate bool           `json:"terminate"`
	Signal    syscall.Signal `json:"signal"`
	Grace     time.Duration  `json:"grace_ns"`
}

func (t terms) command() []string {
	words := make([]string, len(t.Command))
	for i, word := range t.Command {
		words[i] = string(word)
	}
	return words
}

// notice goes from keeper to agent. Each carries the keeper's whole state.
type notice struct {
	Hello   *hello           `json:"hello,omitempty"`
	Answers uint64           `json:"answers,omitempty"`
	Error   string           `json:"error,omitempty"`
	Over    *OverMemoryError `json:"over,omitempty"`
	Event   *Event           `json:"event,omitempty"`
	// Roots says that the keeper has a new child, which the agent must know of in
	// case the keeper dies.
	Roots bool  `json:"roots,omitempty"`
	State state `json:"state"`
}

type hello struct {
	Version int   `json:"version"`
	PID     int   `json:"pid"`
	Busy    bool  `json:"busy,omitempty"`
	Terms   terms `json:"terms"`
}

type state struct {
	Phase  phase  `json:"phase"`
	Frozen bool   `json:"frozen,omitempty"`
	Cgroup cgroup `json:"cgroup,omitempty"`
}

type phase string

const (
	// phaseIdle has no process: before the start, and after Terminate.
	phaseIdle    phase = "idle"
	phaseStarted phase = "started"
	// phaseTerminating is the grace period of a reclaim.
	phaseTerminating phase = "terminating"
	// phaseStopping is the grace period of Stop.
	phaseStopping phase = "stopping"
	// phaseDraining is the grace period of what the first process left behind.
	phaseDraining phase = "draining"
	phaseEnded    phase = "ended"
)

func (s state) alive() bool { return s.Phase != phaseIdle && s.Phase != phaseEnded }

func (s state) running() bool { return s.alive() && !s.Frozen }

// link carries JSON messages, and descriptors beside them. Any goroutine may
// send, and one may receive.
type link struct {
	conn    *net.UnixConn
	decoder *json.Decoder
	sending sync.Mutex
	// files have arrived and not been taken.
	files []*os.File
}

func newLink(conn *net.UnixConn) *link {
	l := &link{conn: conn}
	l.decoder = json.NewDecoder(l)
	return l
}

func (l *link) send(message any, files ...*os.File) error {
	text, err := json.Marshal(message)
	if err != nil {
		return err
	}
	var rights []byte
	if len(files) > 0 {
		fds := make([]int, len(files))
		for i, f := range files {
			fds[i] = int(f.Fd())
		}
		rights = unix.UnixRights(fds...)
	}
	l.sending.Lock()
	defer l.sending.Unlock()
	for len(text) > 0 {
		_ = l.conn.SetWriteDeadline(time.Now().Add(sendPatience))
		n, _, err := l.conn.WriteMsgUnix(text, rights, nil)
		if err != nil && (!errors.Is(err, os.ErrDeadlineExceeded) || !l.ready(unix.POLLOUT)) {
			return err
		}
		// A deadline also passes while this process is itself stopped.
		if n > 0 {
			text, rights = text[n:], nil
		}
	}
	return nil
}

// Read feeds the decoder, and keeps the descriptors that come with the bytes.
func (l *link) Read(p []byte) (int, error) {
	var control [64]byte
	n, controlN, _, _, err := l.conn.ReadMsgUnix(p, control[:])
	messages, _ := unix.ParseSocketControlMessage(control[:controlN])
	for _, message := range messages {
		fds, _ := unix.ParseUnixRights(&message)
		for _, fd := range fds {
			l.files = append(l.files, os.NewFile(uintptr(fd), "stdio"))
		}
	}
	return max(n, 0), err
}

// ready reports whether the socket has one of the poll events now.
func (l *link) ready(events int16) bool {
	fds := []unix.PollFd{{Events: events}}
	err := l.control(func(fd int) error {
		fds[0].Fd = int32(fd)
		_, err := unix.Poll(fds, 0)
		return err
	})
	return err == nil && fds[0].Revents&events != 0
}

// sameUser reports whether the peer runs as this process's user.
func (l *link) sameUser() bool {
	var peer *unix.Ucred
	err := l.control(func(fd int) (err error) {
		peer, err = unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
		return err
	})
	return err == nil && int(peer.Uid) == os.Geteuid()
}

func (l *link) control(do func(fd int) error) error {
	raw, err := l.conn.SyscallConn()
	if err != nil {
		return err
	}
	var inner error
	err = raw.Control(func(fd uintptr) { inner = do(int(fd)) })
	return errors.Join(err, inner)
}

func (l *link) close() { _ = l.conn.Close() }

func closeAll(files []*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}
