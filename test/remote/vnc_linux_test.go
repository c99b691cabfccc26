package remote

import (
	"encoding/binary"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"sublet/test/desk"
)

// viewer is a client of the remote framebuffer protocol, RFC 6143.
type viewer struct {
	machine
	conn net.Conn
}

// startVNC starts a desktop as its users do, with a cookie in the home folder,
// and connects to it.
func (m machine) startVNC() viewer {
	m.Must(os.WriteFile(m.Dir+"/xstartup", []byte("#!/bin/sh\nexec sleep 600\n"), 0o755))
	m.Launch(m.asOwner("tigervncserver", ":1", "-fg", "-localhost", "-SecurityTypes", "None", "-geometry", "320x240",
		"-xstartup", m.Dir+"/xstartup"))
	m.awaitPort(5901)
	conn, err := net.Dial("tcp", "127.0.0.1:5901")
	m.Must(err)
	m.Cleanup(func() { _ = conn.Close() })
	v := viewer{m, conn}
	// The server gives its version, its one security type and the result.
	for _, step := range []struct {
		read  int64
		reply string
	}{{12, "RFB 003.008\n"}, {2, "\x01"}, {4, "\x01"}} {
		_, err := io.CopyN(io.Discard, conn, step.read)
		m.Must(err)
		v.send([]byte(step.reply))
	}
	go func() { _, _ = io.Copy(io.Discard, conn) }()
	return v
}

func (v viewer) send(fields ...any) {
	for _, field := range fields {
		v.Must(binary.Write(v.conn, binary.BigEndian, field))
	}
}

func (v viewer) askForScreen() { v.send([]byte{3, 0}, []uint16{0, 0, 320, 240}) }
func (v viewer) pressKey()     { v.send([]byte{4, 1, 0, 0}, uint32('a'), []byte{4, 0, 0, 0}, uint32('a')) }
func (v viewer) movePointer()  { v.send([]byte{5, 0}, []uint16{20, 30}) }

func (m machine) testVNC() {
	v := m.startVNC()
	m.startRun(desk.Stubborn)
	for what, input := range map[string]func(){"a key": v.pressKey, "the pointer": v.movePointer} {
		m.lend()
		m.AwaitRunning()
		m.staysLent("an idle viewer", 3*time.Second, v.askForScreen)
		input()
		m.awaitOwner(what)
		m.AwaitFrozen()
	}
}

func TestInputOnARemoteDesktopIsPresence(t *testing.T) { isolate(t, machine.testVNC) }
