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
)

// maxLineBytes bounds a request, and each report.
const maxLineBytes = 4 << 10

// Handler is the agent's side of the socket. Its functions are called on a
// goroutine of their own for each connection.
type Handler struct {
	Answer func(Caller, Request) (Status, error)
	// Attend is given a session's stream, which is closed when it returns. If it
	// is nil, sessions are refused.
	Attend func(Caller, Request, *Stream)
}

// Server answers requests until it is closed.
type Server struct {
	Handler
	gate  *gate
	paths []string
	life  context.Context
	end   context.CancelFunc
	busy  sync.WaitGroup
}

// Serve listens in each folder, whose lock the caller must hold. Root answers
// whoever can reach a folder. Any other user answers only themself and root.
func Serve(handler Handler, dirs ...string) (*Server, error) {
	s := &Server{Handler: handler, gate: newGate(os.Geteuid(), readSubordinates("/etc/subuid"))}
	s.life, s.end = context.WithCancel(context.Background())
	for _, dir := range dirs {
		if err := s.listen(dir); err != nil {
			s.Close()
			return nil, fmt.Errorf("cannot make the control socket in %s: %w", dir, err)
		}
	}
	return s, nil
}

func (s *Server) listen(dir string) error {
	path := filepath.Join(dir, socketName)
	_ = os.Remove(path)
	listener, err := withAddress(dir, func(address string) (*net.UnixListener, error) {
		return net.ListenUnix("unix", &net.UnixAddr{Name: address})
	})
	if err != nil {
		return err
	}
	listener.SetUnlinkOnClose(false)
	context.AfterFunc(s.life, func() { _ = listener.Close() })
	s.paths = append(s.paths, path)
	s.busy.Go(func() { s.accept(listener) })
	if s.gate.owner == 0 {
		return setSocketMode(path, 0o666)
	}
	return setSocketMode(path, 0o600)
}

func (s *Server) accept(listener *net.UnixListener) {
	for {
		conn, err := listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			// Descriptors have run out, which passes.
			time.Sleep(100 * time.Millisecond)
			continue
		}
		_ = conn.SetDeadline(time.Now().Add(patience))
		var v *visit
		user, err := peerUser(conn)
		if err == nil {
			v, err = s.gate.admit(user)
		}
		if err != nil {
			// A new socket has room for this, so the write does not wait.
			respond(conn, Status{}, err)
			_ = conn.Close()
			continue
		}
		s.busy.Go(func() {
			defer v.leave()
			defer conn.Close()
			s.converse(conn, v)
		})
	}
}

func (s *Server) converse(conn *net.UnixConn, v *visit) {
	// A caller who says nothing does not hold up Close.
	defer context.AfterFunc(s.life, func() { _ = conn.CloseRead() })()
	lines := bufio.NewScanner(conn)
	lines.Buffer(nil, maxLineBytes)
	var request Request
	err := readLine(lines, &request)
	if err == nil {
		err = request.Check()
	}
	switch {
	case s.life.Err() != nil:
	case err != nil:
		v.inTurn(lookGap, func() { respond(conn, Status{}, fmt.Errorf("the agent cannot use the request: %w", err)) })
	case request.Verb == Attend:
		s.attend(&Stream{conn: conn, lines: lines}, v, request)
	default:
		v.inTurn(request.gap(), func() {
			status, err := s.Answer(v.Caller, request)
			respond(conn, status, err)
		})
	}
}

func (s *Server) attend(stream *Stream, v *visit, request Request) {
	err := errors.New("this agent takes no reports; they are for `sublet agent --system`")
	if s.Attend != nil {
		err = v.stay()
	}
	v.inTurn(wishGap, func() { respond(stream.conn, Status{}, err) })
	if err == nil {
		s.Attend(v.Caller, request, stream)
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
	for _, path := range s.paths {
		_ = os.Remove(path)
	}
	s.end()
	s.busy.Wait()
}
