package control

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"sublet/internal/host/account"
	"sublet/internal/host/ipc"
	"sublet/internal/model/user"
)

// maxLineBytes bounds a request, and each report.
const maxLineBytes = 4 << 10

// Handler is the agent's side of the socket. Its functions are called on a
// goroutine of their own for each connection.
type Handler struct {
	Answer func(Caller, Request) (Status, error)
	// Stream is given a session's stream, which is closed when it returns. If it
	// is nil, sessions are refused.
	Stream func(Caller, Request, *Stream)
	// Queue answers a request to the queue, which is JSON. If it is nil, those are refused.
	Queue func(caller Caller, request []byte) (answer any, err error)
	// Wake is told that the queue has changed. It may be nil.
	Wake func()
}

// Server answers requests until it is closed.
type Server struct {
	Handler
	limiter   *limiter
	listeners []*ipc.Listener
	ctx       context.Context
	cancel    context.CancelFunc
	busy      sync.WaitGroup
}

// Serve listens in each folder, whose lock the caller must hold. Root answers
// whoever can reach a folder. Any other user answers only themself and root.
func Serve(handler Handler, dirs ...string) (*Server, error) {
	s := &Server{Handler: handler, limiter: newLimiter(account.Current(), account.ReadSubordinates())}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	mode := os.FileMode(0o600)
	if s.limiter.owner == user.Root {
		mode = 0o666
	}
	for _, dir := range dirs {
		listener, err := ipc.Listen(filepath.Join(dir, socketName), mode)
		if err != nil {
			s.Close()
			return nil, fmt.Errorf("cannot make the control socket in %s: %w", dir, err)
		}
		s.listeners = append(s.listeners, listener)
		s.busy.Go(func() { s.accept(listener) })
	}
	return s, nil
}

func (s *Server) accept(listener *ipc.Listener) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			// Descriptors have run out, which passes.
			time.Sleep(100 * time.Millisecond)
			continue
		}
		_ = conn.SetDeadline(time.Now().Add(requestTimeout))
		var c *client
		peer, err := conn.Peer()
		if err == nil {
			c, err = s.limiter.admit(peer)
		}
		if err != nil {
			// A new socket has room for this, so the write does not wait.
			respond(conn, Status{}, err)
			_ = conn.Close()
			continue
		}
		s.busy.Go(func() {
			defer c.release()
			defer conn.Close()
			s.handle(conn, c)
		})
	}
}

func (s *Server) handle(conn ipc.Conn, c *client) {
	// A caller who says nothing does not hold up Close.
	defer context.AfterFunc(s.ctx, func() { _ = conn.CloseRead() })()
	lines := bufio.NewScanner(conn)
	lines.Buffer(nil, maxLineBytes)
	var request Request
	err := readLine(lines, &request)
	if err == nil {
		err = request.Check()
	}
	switch {
	case s.ctx.Err() != nil:
	case err != nil:
		c.throttle(queryGap, func() { respond(conn, Status{}, fmt.Errorf("the agent cannot use the request: %w", err)) })
	case request.Verb == OpenStream:
		s.openStream(&Stream{conn: conn, lines: lines}, c, request)
	case request.Verb == UseQueue:
		c.throttle(queryGap, func() { s.useQueue(conn, c) })
	case request.Verb == Wake && s.Wake != nil:
		c.throttle(queryGap, s.Wake)
	default:
		c.throttle(request.gap(), func() {
			status, err := s.Answer(c.Caller, request)
			respond(conn, status, err)
		})
	}
}

func (s *Server) openStream(stream *Stream, c *client, request Request) {
	err := errors.New("this agent takes no reports; they are for `sublet agent --system`")
	if s.Stream != nil {
		err = c.openStream()
	}
	c.throttle(overrideGap, func() { respond(stream.conn, Status{}, err) })
	if err == nil {
		s.Stream(c.Caller, request, stream)
	}
}

func readLine(lines *bufio.Scanner, value any) error {
	switch {
	case lines.Scan():
		return json.Unmarshal(lines.Bytes(), value)
	case errors.Is(lines.Err(), bufio.ErrTooLong):
		return fmt.Errorf("it is longer than the limit of %d bytes", maxLineBytes)
	case lines.Err() != nil:
		return lines.Err()
	}
	return errors.New("the other side hung up")
}

func respond(conn net.Conn, status Status, err error) {
	switch {
	case errors.Is(err, ErrNoAgent):
	case err != nil:
		_ = json.NewEncoder(conn).Encode(reply{Error: err.Error()})
	default:
		_ = json.NewEncoder(conn).Encode(reply{Status: status})
	}
}

// Close stops listening, ends the streams, and waits for the replies under way.
func (s *Server) Close() {
	for _, listener := range s.listeners {
		listener.Close()
	}
	s.cancel()
	s.busy.Wait()
}
