package control

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

const (
	// maxQueueBytes bounds a request to the queue, which may hold many jobs.
	maxQueueBytes = 16 << 20
	// queueTimeout bounds such a request, with its wait for the disk.
	queueTimeout = 2 * time.Minute
)

// queueReply is the second reply on a connection that began with UseQueue.
type queueReply struct {
	Answer any    `json:"answer,omitempty"`
	Error  string `json:"error,omitempty"`
}

// Listening reports whether an agent listens in the folder, and asks it nothing.
func Listening(dir string) bool {
	conn, err := dial(dir)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}

// WakeAgent tells the folder's agent, if there is one, that the queue has changed. It
// waits for no answer, since the agent also looks by itself.
func WakeAgent(dir string) {
	if conn, err := dial(dir); err == nil {
		_ = json.NewEncoder(conn).Encode(Request{Verb: Wake})
		_ = conn.Close()
	}
}

// AskQueue sends a request to the queue of the folder's agent, and decodes the answer.
func AskQueue(dir string, request, answer any) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	if len(body) >= maxQueueBytes {
		return fmt.Errorf("that is more than the %d MiB that the system agent takes at once; submit fewer jobs at a time", maxQueueBytes>>20)
	}
	conn, err := dial(dir)
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(queueTimeout))
	_ = json.NewEncoder(conn).Encode(Request{Verb: UseQueue})
	replies, got := json.NewDecoder(conn), queueReply{Answer: answer}
	if err = replies.Decode(&got); err == nil && got.Error == "" {
		_, _ = conn.Write(append(body, '\n'))
		err = replies.Decode(&got)
	}
	if err != nil {
		return fmt.Errorf("%w: the one in %s did not answer; `sublet queue` shows what it has stored", ErrNoAgent, dir)
	}
	if got.Error != "" {
		return errors.New(got.Error)
	}
	return nil
}

// useQueue accepts a request that may be longer than a line of the others, and answers it.
func (s *Server) useQueue(conn net.Conn, c *client) {
	if c.subordinate {
		// A job would run as the container's owner, whose rights the caller does not have.
		respond(conn, Status{}, errors.New("a user inside a container cannot use the queue; run sublet outside it"))
		return
	}
	if s.Queue == nil {
		respond(conn, Status{}, errors.New("this agent takes no jobs through its socket"))
		return
	}
	_ = conn.SetDeadline(time.Now().Add(requestTimeout))
	respond(conn, Status{}, nil)
	var answer queueReply
	body, err := bufio.NewReader(io.LimitReader(conn, maxQueueBytes)).ReadBytes('\n')
	if err == nil {
		answer.Answer, err = s.Queue(c.Caller, body)
	}
	if err != nil {
		answer = queueReply{Error: err.Error()}
	}
	_ = conn.SetDeadline(time.Now().Add(requestTimeout))
	_ = json.NewEncoder(conn).Encode(answer)
}
