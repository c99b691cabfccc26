package probe

import (
	"crypto/subtle"
	"fmt"
	"io"
	"net"
	"time"

	"sublet/internal/host/hardware"

	"golang.org/x/sync/errgroup"
)

const (
	// connectPatience bounds the wait for a connection that has been asked for.
	connectPatience = time.Minute
	// newsEvery is how often a busy worker says how far it is.
	newsEvery = 250 * time.Millisecond
	// loopsAtATime is the work between two looks at the clock.
	loopsAtATime = 20
)

// memberOrder makes a worker one process of the application.
type memberOrder struct {
	Host string
	// Token opens each connection, to tell the application's from a stranger's.
	Token string
	// Senders counts the processes that will connect to this one.
	Senders int
}

// member is a connected process of the application.
type member struct {
	master
	out  net.Conn
	in   []net.Conn
	work *hardware.Arithmetic

	result   ProcessResult
	done     int64
	lastNews time.Time
}

// serve says where it listens, hears where to send, and then does each workload
// that it is given.
func (o memberOrder) serve(m master) error {
	self := &member{master: m, work: hardware.NewArithmetic()}
	if err := self.connect(o); err != nil {
		return err
	}
	for report := (news{}); ; report = (news{Result: &self.result}) {
		if err := m.tell(report); err != nil {
			return err
		}
		var work Workload
		if err := m.hear(&work); err != nil {
			return err
		}
		if err := self.run(work); err != nil {
			return err
		}
	}
}

func (m *member) connect(o memberOrder) error {
	listener, err := net.Listen("tcp", net.JoinHostPort(o.Host, "0"))
	if err != nil {
		return err
	}
	defer listener.Close()
	var receiver string
	if err := m.tell(news{Address: listener.Addr().String()}); err != nil {
		return err
	}
	if err := m.hear(&receiver); err != nil {
		return err
	}
	if m.out, err = net.DialTimeout("tcp", receiver, connectPatience); err != nil {
		return err
	}
	if _, err := io.WriteString(m.out, o.Token); err != nil {
		return err
	}
	senders, patience := admit(listener, o.Token), time.After(connectPatience)
	for len(m.in) < o.Senders {
		select {
		case conn := <-senders:
			m.in = append(m.in, conn)
		case <-patience:
			return fmt.Errorf("no sender reached %s in %v; does a firewall stand between the machines?", listener.Addr(), connectPatience)
		}
	}
	return nil
}

// admit delivers the connections that open with the token, until the listener is
// closed. A silent stranger holds up nobody.
func admit(listener net.Listener, token string) <-chan net.Conn {
	admitted := make(chan net.Conn)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				opening := make([]byte, len(token))
				_ = conn.SetReadDeadline(time.Now().Add(connectPatience))
				if _, err := io.ReadFull(conn, opening); err != nil || subtle.ConstantTimeCompare(opening, []byte(token)) != 1 {
					_ = conn.Close()
					return
				}
				_ = conn.SetReadDeadline(time.Time{})
				admitted <- conn
			}()
		}
	}()
	return admitted
}

func (m *member) run(work Workload) error {
	m.result, m.done, m.lastNews = ProcessResult{}, 0, time.Now()
	units, times := work.Multiplier, 1
	if work.Lumped {
		units, times = 1, work.Multiplier
	}
	for range units {
		if err := m.repeat(times*work.Computations, &m.result.Computation, func() error { m.compute(work); return nil }); err != nil {
			return err
		}
		if err := m.repeat(times*work.Communications, &m.result.Communication, func() error { return m.communicate(work.Packets) }); err != nil {
			return err
		}
	}
	return nil
}

// repeat does an operation n times, and adds the time to spent.
func (m *member) repeat(n int, spent *time.Duration, operation func() error) error {
	for range n {
		start := time.Now()
		if err := operation(); err != nil {
			return err
		}
		*spent += time.Since(start)
		if m.done++; time.Since(m.lastNews) >= newsEvery {
			m.lastNews = time.Now()
			if err := m.tell(news{Done: m.done}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *member) compute(work Workload) {
	if work.Length == 0 {
		m.work.Run(work.Loops)
		m.result.Loops += int64(work.Loops)
		return
	}
	for start := time.Now(); time.Since(start) < work.Length; m.result.Loops += loopsAtATime {
		m.work.Run(loopsAtATime)
	}
}

// communicate sends while it receives. If it sent first, a circle of messages
// that are larger than the sockets' buffers would wait for ever.
func (m *member) communicate(packets int) error {
	var transfers errgroup.Group
	transfers.Go(func() error {
		block := make([]byte, PacketBytes)
		for range packets {
			if _, err := m.out.Write(block); err != nil {
				return err
			}
		}
		return nil
	})
	size := int64(packets) * PacketBytes
	for _, sender := range m.in {
		transfers.Go(func() error {
			_, err := io.CopyN(io.Discard, sender, size)
			return err
		})
	}
	if err := transfers.Wait(); err != nil {
		//nolint:errorlint // A wrapped EOF would pass for the end of the worker's input.
		return fmt.Errorf("another process has gone: %v", err)
	}
	m.result.Messages += int64(len(m.in))
	m.result.Bytes += size * int64(len(m.in))
	return nil
}
