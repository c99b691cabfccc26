package sensor

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func authorityEntry(family uint16, address, number, secret string) []byte {
	entry := binary.BigEndian.AppendUint16(nil, family)
	for _, field := range []string{address, number, magicCookieName, secret} {
		entry = append(binary.BigEndian.AppendUint16(entry, uint16(len(field))), field...)
	}
	return entry
}

func TestAuthorityWrittenByXauth(t *testing.T) {
	r := newRig(t)
	for display, digit := range map[string]string{":7": "37", ":8": "38"} {
		r.run(r.command("xauth", "-f", r.path("authority"), "add", display, ".", strings.Repeat(digit, magicCookieSize)))
	}
	r.setenv("XAUTHORITY", r.path("authority"))
	if got := r.machine().cookies(nobody, "7"); len(got) != 1 || string(got[0]) != strings.Repeat("7", magicCookieSize) {
		t.Errorf("got %q", got)
	}
}

func FuzzAuthority(f *testing.F) {
	f.Add(authorityEntry(familyLocal, "host", "0", "0123456789abcdef"))
	f.Fuzz(func(t *testing.T, file []byte) {
		for _, cookie := range parseAuthority(file, "0") {
			if len(cookie) != magicCookieSize || !bytes.Contains(file, cookie) {
				t.Errorf("got %q", cookie)
			}
		}
	})
}

func FuzzCounterList(f *testing.F) {
	f.Add(append(make([]byte, x11PacketSize), "\x07\x00\x00\x00resoluti\x08\x00IDLETIME\x00\x00"...))
	f.Fuzz(func(t *testing.T, reply []byte) {
		if findCounter(reply, "IDLETIME") != 0 && !bytes.Contains(reply, []byte("IDLETIME")) {
			t.Error("found a counter that is not listed")
		}
	})
}

// FuzzX11Socket checks that the library is given the stream with only whole
// generic events taken out.
func FuzzX11Socket(f *testing.F) {
	event := append([]byte{x11GenericEvent, 0, 0, 0, 1}, make([]byte, x11PacketSize-1)...)
	f.Add(slices.Concat(make([]byte, x11SetupReplySize), event, []byte{x11Reply}, make([]byte, x11PacketSize-1)))
	f.Fuzz(func(t *testing.T, stream []byte) {
		client, server := net.Pipe()
		defer client.Close()
		go func() {
			_, _ = server.Write(stream)
			_ = server.Close()
		}()
		inputs := 0
		passed, _ := io.ReadAll(&x11Socket{Conn: client, onInput: func() { inputs++ }})
		if len(passed)+inputs*x11PacketSize > len(stream) || inputs == 0 && !bytes.HasPrefix(stream, passed) {
			t.Errorf("passed on %x, with %d inputs", passed, inputs)
		}
	})
}

func TestOnlySteadyResetsAreAHeartbeat(t *testing.T) {
	for name, c := range map[string]struct {
		seconds []int
		want    bool
	}{
		"an inhibitor that comes and goes": {[]int{0, 7}, false},
		"two of them":                      {[]int{0, 7, 40, 47}, false},
		"an hourly job":                    {[]int{0, 3600, 7200}, false},
		"a player":                         {[]int{0, 30, 61}, true},
	} {
		var resets heartbeat
		got := false
		for _, second := range c.seconds {
			got = resets.beats(time.Unix(int64(second), 0)) || got
		}
		if got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestAGreeterHidesInputOnlyInFrontOfADesktop(t *testing.T) {
	behind, inFront := session{kind: "x11", seat: "seat0"}, session{kind: "tty", seat: "seat0", active: true}
	for name, c := range map[string]struct {
		people []session
		want   bool
	}{
		"nobody logged in":           {nil, false},
		"a desktop behind":           {[]session{behind}, true},
		"somebody's console instead": {[]session{behind, inFront}, false},
		"somebody at another seat":   {[]session{behind, {kind: "x11", seat: "seat1", active: true}}, true},
		"a remote desktop":           {[]session{{kind: "x11"}}, false},
	} {
		if got := behindGreeter(c.people); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func FuzzWaylandEvent(f *testing.F) {
	f.Add(appendWaylandRequest(nil, registryObject, 0, append([]uint32{1}, waylandText("wl_seat")...)...))
	f.Fuzz(func(t *testing.T, stream []byte) {
		e, err := readWaylandEvent(bufio.NewReader(bytes.NewReader(stream)))
		if err != nil {
			return
		}
		if _, text := e.word(), e.text(); !bytes.Contains(stream, []byte(text)) || (e.err != nil && text != "") {
			t.Errorf("got %q, %v", text, e.err)
		}
	})
}

func TestIdleClockTellsInputFromJitter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		delay := func(most time.Duration) time.Duration {
			return time.Duration(rapid.Int64Range(0, int64(most)).Draw(t, "delay"))
		}
		var clock idleClock
		input := time.Now()
		now := input
		for i := range 20 {
			typed := rapid.Bool().Draw(t, "typed")
			if now = now.Add(10*time.Millisecond + delay(time.Second)); typed {
				input = now.Add(100 * time.Millisecond)
				now = input
			}
			asked, read := now, now.Add(delay(40*time.Millisecond))
			now = read.Add(delay(40 * time.Millisecond))
			idle := read.Sub(input).Truncate(time.Millisecond)
			if got := clock.wasReset(asked.Add(-idle), now.Add(-idle)); got != (typed || i == 0) {
				t.Fatalf("sample %d: typed %v, seen %v", i, typed, got)
			}
		}
	})
}

func TestSessionProvesOnlyRealInput(t *testing.T) {
	now := time.Now()
	login := now.Add(-time.Hour)
	for _, c := range []struct {
		name          string
		before, after session
		want          time.Time
	}{
		{"logging in", session{}, session{kind: "x11"}, login},
		{"a remote desktop", session{}, session{kind: "x11", remote: true}, login},
		{"logging in over SSH", session{}, session{kind: "tty", remote: true}, time.Time{}},
		{"locking", session{id: "1"}, session{locked: true}, login},
		{"unlocking", session{id: "1", locked: true}, session{}, now},
		{"switching to it", session{id: "1"}, session{active: true}, now},
	} {
		c.after.began = login
		if got := c.after.lastInput(c.before, now, false); !got.Equal(c.want) {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}
