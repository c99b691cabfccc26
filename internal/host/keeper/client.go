package keeper

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// slowAnswer is how long a keeper may take before Hooks.Slow is called.
	slowAnswer = 100 * time.Millisecond
	// answerTimeout is how long it may take before it counts as lost. It may have to
	// wait for systemd, up to three times.
	answerTimeout = 15 * time.Second

	// lastCall is the ID of the Close request, after whose answer the keeper's
	// hanging up is no loss.
	lastCall = 1<<53 - 1
)

// Client is the agent's link to a keeper. Watch must be called before any other
// method but Drop. After that it is safe for concurrent use.
type Client struct {
	// Greeting is the keeper's first notice, which has a Hello.
	Greeting Message

	kind    Kind
	link    *link
	hooks   Hooks
	beats   chan struct{}
	answers chan Message
	// done is closed when the link has ended, and Hooks.Lost has returned.
	done   chan struct{}
	closed atomic.Bool

	calling sync.Mutex
	calls   uint64
}

// Hooks tell the agent what its keeper does. Each may be nil.
type Hooks struct {
	// Notice is given each notice in turn, and an answer before its Call returns. An
	// error ends the link.
	Notice func(Message) error
	// Slow is called within a Call that is not answered at once.
	Slow func(Verb)
	// Lost is called if the link ends in any way but by the answer to Close.
	Lost func()
}

// Watch begins to listen to the keeper, and to pass on heartbeats.
func (c *Client) Watch(hooks Hooks) {
	c.hooks = hooks
	go c.listen()
	go c.sendBeats()
}

func (c *Client) listen() {
	defer close(c.done)
	for {
		m, err := c.link.receive()
		if err == nil && c.hooks.Notice != nil {
			err = c.hooks.Notice(m)
		}
		if err != nil {
			break
		}
		if m.Answers != 0 {
			c.answers <- m
		}
		if m.Answers == lastCall {
			return
		}
	}
	c.link.close()
	if c.hooks.Lost != nil {
		c.hooks.Lost()
	}
}

// Linked reports whether the link is still up.
func (c *Client) Linked() bool {
	select {
	case <-c.done:
		return false
	default:
		return true
	}
}

// Beat tells the keeper that the agent is alive. It never blocks.
func (c *Client) Beat() {
	select {
	case c.beats <- struct{}{}:
	default:
	}
}

func (c *Client) sendBeats() {
	for {
		select {
		case <-c.beats:
			// A keeper that does not read is found out by the next call.
			_ = c.Send(beat, nil)
		case <-c.done:
			return
		}
	}
}

// Send makes a request, and does not wait for the answer.
func (c *Client) Send(verb Verb, body any) error { return c.link.send(Message{Verb: verb}, body) }

// SetUp hands the keeper its settings, as JSON.
func (c *Client) SetUp(settings any) error {
	text, err := json.Marshal(settings)
	if err == nil {
		_, err = c.Call(SetUp, Message{Settings: text})
	}
	return err
}

// Call makes a request and waits for the answer, which it returns even if that is a
// refusal. The keeper gets its own copies of the files.
func (c *Client) Call(verb Verb, body any, files ...*os.File) (Message, error) {
	c.calling.Lock()
	defer c.calling.Unlock()
	if c.closed.Load() {
		return Message{}, fmt.Errorf("the %s was let go: %w", c.kind.Keeps, os.ErrClosed)
	}
	c.calls++
	m := Message{ID: c.calls, Verb: verb, Files: files}
	if verb == Close {
		m.ID = lastCall
	}
	if err := c.link.send(m, body); errors.Is(err, syscall.EBADF) {
		return Message{}, fmt.Errorf("pass the %s its streams: %w", c.kind.Keeps, os.ErrClosed)
	} else if err != nil {
		c.link.close()
	}
	answer, err := c.await(verb)
	if answer.Error != "" {
		err = errors.New(answer.Error)
	}
	return answer, err
}

// await waits for the answer to the one call that is in progress.
func (c *Client) await(verb Verb) (Message, error) {
	slow, lost := time.After(slowAnswer), time.After(answerTimeout)
	for overdue := false; ; {
		select {
		case answer := <-c.answers:
			return answer, nil
		case <-c.done:
			if len(c.answers) == 0 {
				return Message{}, c.kind.Lost()
			}
		case <-slow:
			if c.hooks.Slow != nil {
				c.hooks.Slow(verb)
			}
		case <-lost:
			if overdue {
				c.link.close()
			}
			// The time may have passed while this process was itself stopped.
			overdue, slow, lost = true, nil, time.After(time.Second)
		}
	}
}

// Close leaves in good order. That the keeper is lost is no error.
func (c *Client) Close(body any) error {
	if c.closed.Load() {
		return nil
	}
	_, err := c.Call(Close, body)
	c.link.close()
	<-c.done
	c.closed.Store(true)
	if errors.Is(err, ErrLost) {
		return nil
	}
	return err
}

// Drop hangs up without a word, which the keeper takes for the agent's death.
func (c *Client) Drop() { c.link.close() }
