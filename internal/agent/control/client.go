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
	"time"

	"sublet/internal/host/ipc"
)

const (
	socketName     = "control.sock"
	maxReplyBytes  = 4 << 20
	requestTimeout = 5 * time.Second
)

// ErrNoAgent means that nothing listens in the folder.
var ErrNoAgent = errors.New("no agent is running")

// ErrNoAnswer means that the folder's agent is stopped or hung.
var ErrNoAnswer = errors.New("did not answer")

func dial(dir string) (net.Conn, error) {
	conn, err := ipc.Dial(filepath.Join(dir, socketName), requestTimeout)
	switch {
	case errors.Is(err, ipc.ErrNoListener):
		return nil, ErrNoAgent
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("cannot reach the agent in %s: %w; only `sublet agent --system` serves every user, and needs no --state-dir", dir, fs.ErrPermission)
	case err != nil:
		return nil, fmt.Errorf("cannot reach the agent in %s: %w", dir, err)
	}
	_ = conn.SetDeadline(time.Now().Add(requestTimeout))
	return conn, nil
}

// Ask sends one request to the folder's agent.
func Ask(dir string, request Request) (Status, error) {
	conn, err := dial(dir)
	if err != nil {
		return Status{}, err
	}
	defer conn.Close()
	// An agent that refuses a caller does not read, but does say why.
	_ = json.NewEncoder(conn).Encode(request)
	var answer reply
	switch err := json.NewDecoder(io.LimitReader(conn, maxReplyBytes)).Decode(&answer); {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return Status{}, fmt.Errorf("the agent in %s %w in %v; it is stopped or hung, and then any guest is frozen; "+
			"if you suspended a `sublet run` or `sublet agent` with Ctrl-Z, type `fg` in its terminal, and the queue goes on", dir, ErrNoAnswer, requestTimeout)
	case err != nil:
		// It hung up, so it was on its way out.
		return Status{}, ErrNoAgent
	case answer.Error != "":
		return Status{}, errors.New(answer.Error)
	}
	return answer.Status, nil
}
