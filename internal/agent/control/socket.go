package control

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"
)

const (
	socketName = "control.sock"
	// maxSocketPath is what fits in a socket address on every system.
	maxSocketPath = 100
	maxReplyBytes = 4 << 20
	patience      = 5 * time.Second
)

// ErrNoAgent means that nothing listens in the folder.
var ErrNoAgent = errors.New("no agent is running")

// withAddress calls use with the folder's socket. On Linux, a folder whose path
// is too long for an address is reached through a descriptor.
func withAddress[T any](dir string, use func(address string) (T, error)) (T, error) {
	path := filepath.Join(dir, socketName)
	if len(path) <= maxSocketPath || runtime.GOOS != "linux" {
		return use(path)
	}
	folder, err := openFolder(dir)
	if err != nil {
		var none T
		return none, err
	}
	defer folder.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), socketName))
}

func dial(dir string) (net.Conn, error) {
	for deadline := time.Now().Add(patience); ; time.Sleep(time.Millisecond) {
		conn, err := withAddress(dir, func(address string) (net.Conn, error) { return net.DialTimeout("unix", address, patience) })
		switch {
		case err == nil:
			return conn, nil
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ECONNREFUSED):
			return nil, ErrNoAgent
		case errors.Is(err, fs.ErrPermission):
			return nil, fmt.Errorf("cannot reach the agent in %s: %w; only `sublet agent --system` serves every user, and needs no --state-dir", dir, fs.ErrPermission)
		case !errors.Is(err, syscall.EAGAIN) || time.Now().After(deadline):
			// EAGAIN is a full queue of callers, which passes.
			return nil, fmt.Errorf("cannot reach the agent in %s: %w", dir, err)
		}
	}
}

// Ask sends one request to the folder's agent.
func Ask(dir string, request Request) (Status, error) {
	conn, err := dial(dir)
	if err != nil {
		return Status{}, err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(patience))
	// An agent that refuses a caller does not read, but does say why.
	_ = json.NewEncoder(conn).Encode(request)
	var answer reply
	switch err := json.NewDecoder(io.LimitReader(conn, maxReplyBytes)).Decode(&answer); {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return Status{}, fmt.Errorf("the agent in %s did not answer in %v; it is stopped or hung, and then any guest is frozen", dir, patience)
	case err != nil:
		// It hung up, so it was on its way out.
		return Status{}, ErrNoAgent
	case answer.Error != "":
		return Status{}, errors.New(answer.Error)
	}
	return answer.Status, nil
}
