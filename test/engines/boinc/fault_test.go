//go:build linux

package boinc

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sublet/internal/engine"
	"sublet/internal/engine/boinc"
)

// fault is a way for one call to fail.
type fault string

const (
	lostRequest fault = "the request is lost"
	lostReply   fault = "the reply is lost"
	refused     fault = "the client answers with an error"
)

// relay stands before the client, and fails the call that brings left to zero.
func (c *client) relay(how fault, left *atomic.Int32) (port uint16) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	c.Must(err)
	c.Cleanup(func() { listener.Close() })
	serve := func(near net.Conn) {
		defer near.Close()
		far, err := net.Dial("tcp", "127.0.0.1:"+c.port)
		if err != nil {
			return
		}
		defer far.Close()
		for requests, replies := bufio.NewReader(near), bufio.NewReader(far); ; {
			request, err := requests.ReadString(3)
			if err != nil {
				return
			}
			failing := left.Add(-1) == 0
			reply := "<boinc_gui_rpc_reply><error>out of order</error></boinc_gui_rpc_reply>\x03"
			if !failing || how == lostReply {
				_, _ = io.WriteString(far, request)
				reply, _ = replies.ReadString(3)
			}
			if failing && how != refused {
				return
			}
			_, _ = io.WriteString(near, reply)
		}
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			go serve(near)
		}
	}()
	return listener.Addr().(*net.TCPAddr).AddrPort().Port()
}

func (c *client) engine(settings boinc.Settings) engine.Engine {
	settings.DataDir, settings.Mode = c.data, cmp.Or(settings.Mode, boinc.Auto)
	e, err := settings.Open(c.State)
	c.Must(err)
	return e
}

func (c *client) expectModes(want string) {
	c.Helper()
	if got := c.modes(); got != want {
		c.Fatalf("the modes are %q, want %q", got, want)
	}
}

func TestEachCallFailsInTurn(t *testing.T) {
	t.Parallel()
	c := newClient(t).start()
	for _, how := range []fault{lostRequest, lostReply, refused} {
		var left atomic.Int32
		e := c.engine(boinc.Settings{Port: c.relay(how, &left)})
		for nth, failures := int32(1), 1; failures > 0; nth++ {
			c.Must(os.RemoveAll(c.State))
			c.write("global_prefs_override.xml", ownersPrefs)
			c.boinccmd("--read_global_prefs_override")
			c.boinccmd("--set_run_mode", "auto")
			c.boinccmd("--set_gpu_mode", "auto")
			c.expectModes(untouched)
			left.Store(nth)
			failures = 0
			// A failed lend is not tried again: the owner comes back first.
			for _, offer := range []engine.Offer{{Lent: true}, {}, {Lent: true}, {}} {
				err := e.Tell(t.Context(), offer)
				if err != nil {
					failures++
					if offer.Lent {
						continue
					}
					c.Must(e.Tell(t.Context(), offer))
				}
				c.expectModes(map[bool]string{true: lent, false: stopped}[offer.Lent])
			}
			c.expectPrefsKept()
			if injected := left.Load() <= 0; injected != (failures == 1) {
				t.Fatalf("call %d, where %s: %d failures were reported", nth, how, failures)
			} else if !injected {
				t.Logf("%s: %d calls", how, nth-1)
			}
		}
	}
}

func TestTheOwnersChoices(t *testing.T) {
	t.Parallel()
	c := newClient(t).start()
	tell := func(settings boinc.Settings) error {
		return c.engine(settings).Tell(t.Context(), engine.Offer{Lent: true})
	}

	// An owner who lent no GPU lends none now.
	c.boinccmd("--set_gpu_mode", "never")
	c.Must(tell(boinc.Settings{}))
	c.expectModes("auto never never never")
	c.Expect(c.Sublet("doctor", "--engine", "boinc"), "no GPU is lent")
	c.Must(tell(boinc.Settings{Mode: boinc.Always, GPUMode: boinc.Auto}))
	c.expectModes("always never auto never")
	c.boinccmd("--set_gpu_mode", "always")
	c.Must(tell(boinc.Settings{}), tell(boinc.Settings{}))
	c.expectModes("auto never always never")

	// A preference that comes from a project's site needs a new override file.
	c.Must(os.Remove(c.data + "/global_prefs_override.xml"))
	_, withoutComment, _ := strings.Cut(ownersPrefs, "\n")
	c.write("global_prefs.xml", withoutComment)
	c.boinccmd("--read_global_prefs_override")
	c.Must(tell(boinc.Settings{}))
	c.Expect(c.read("global_prefs_override.xml"), "<leave_apps_in_memory>0<")

	c.write("wrong", "guess\n")
	for file, want := range map[string]string{"wrong": "refused the password in", "absent": "wants a password"} {
		if err := tell(boinc.Settings{PasswordFile: c.data + "/" + file}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with the %s password: %v", file, err)
		}
	}
}

func TestAnEmptyPasswordNeedsNoFile(t *testing.T) {
	t.Parallel()
	c := newClient(t)
	c.write("gui_rpc_auth.cfg", "\n")
	c.start()
	c.Must(c.engine(boinc.Settings{PasswordFile: c.data + "/absent"}).Tell(t.Context(), engine.Offer{}))
	c.expectModes(stopped)
}

func TestTellEndsWithItsContext(t *testing.T) {
	t.Parallel()
	c := newClient(t)
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	c.Must(err)
	defer silent.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	err = c.engine(boinc.Settings{Port: silent.Addr().(*net.TCPAddr).AddrPort().Port()}).Tell(ctx, engine.Offer{})
	// A dial sees the deadline pass before the context does.
	deadline, _ := ctx.Deadline()
	if err == nil || time.Now().Before(deadline) || strings.Contains(err.Error(), "took more than") {
		t.Errorf("got %v", err)
	}
}
