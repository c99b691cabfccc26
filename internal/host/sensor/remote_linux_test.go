package sensor

import (
	"encoding/binary"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"sublet/internal/model/health"
	"sublet/test/testenv"
)

func TestProgramsAreKnownByTheirCommandLines(t *testing.T) {
	for line, want := range map[string]programKind{
		"/usr/lib/openssh/sftp-server":                    sftpServer,
		"sshd-session: ann@internal-sftp":                 sftpServer,
		"sshd: ann@notty":                                 otherProgram,
		"man|sftp-server":                                 otherProgram,
		"python3|/opt/conda/bin/jupyter-lab|--no-browser": jupyterServer,
		"python3|-m|notebook":                             jupyterServer,
		"python3|-m|ipykernel_launcher|-f|/home/ann/jupyter/kernel-1.json":    otherProgram,
		"/home/ann/.vscode-server/code-8b37|command-shell|--on-port":          vscodeServer,
		"node|/home/ann/.vscode-server/bin/4949/out/server-main.js|--port=0":  vscodeServer,
		"/usr/lib/code-server/lib/node|/usr/lib/code-server/out/node/entry":   vscodeServer,
		"node|/usr/lib/code-server/out/bootstrap-fork|--type=fileWatcher":     vscodeFileWatcher,
		"node|/usr/lib/code-server/out/bootstrap-fork|--type=ptyHost|--other": vscodePtyHost,
		"": otherProgram,
	} {
		if got := kindOfProgram(strings.Split(line, "|")); got != want {
			t.Errorf("%q: got %d, want %d", line, got, want)
		}
	}
}

// The sizes are bytes received in each second by JupyterLab 4.6.
func TestNotebookTraffic(t *testing.T) {
	for name, c := range map[string]struct {
		sizes []uint64
		// work lists the seconds in which work is found to have been done.
		work []int
	}{
		"polls over HTTP":       {[]uint64{1146, 2676, 2265, 0, 2257, 0, 1146}, nil},
		"pongs":                 {[]uint64{6, 0, 6, 0, 6}, nil},
		"a cell, and its end":   {[]uint64{6, 516, 0, 6, 344}, []int{1}},
		"a cell before a pong":  {[]uint64{0, 516, 0, 6}, []int{1}},
		"a poll on a WebSocket": {[]uint64{6, 700, 0, 701, 0, 700, 516}, []int{1, 6}},
		"the same cell, later":  {slices.Concat([]uint64{6, 516}, make([]uint64, 200), []uint64{516}), []int{1, 202}},
	} {
		var traffic notebookTraffic
		var got []int
		for second, size := range c.sizes {
			if at := traffic.add(size, time.Unix(int64(second), 0)); !at.IsZero() {
				got = append(got, int(at.Unix()))
			}
		}
		if !slices.Equal(got, c.work) {
			t.Errorf("%s: got work at %v, want %v", name, got, c.work)
		}
	}
}

// The sizes are bytes received in each second by code-server 4.114, with and
// without compression.
func TestTypingTraffic(t *testing.T) {
	idle, timer := slices.Repeat([]uint64{0, 19, 0, 0, 0}, 12), slices.Repeat([]uint64{79, 82, 0, 14, 11}, 12)
	typing, compressed := []uint64{3266, 3217, 5472, 4214, 4960}, []uint64{617, 225, 431, 387, 361}
	steady := slices.Repeat([]uint64{300, 319, 290}, 20)
	for name, c := range map[string]struct {
		before, sizes []uint64
		echo, want    bool
	}{
		"keep-alives":           {sizes: idle},
		"an extension's timer":  {before: idle, sizes: timer},
		"a reconnection":        {before: idle, sizes: []uint64{32058, 8662, 0, 0, 19}},
		"a steady stream":       {before: slices.Concat(idle, slices.Repeat(steady, 5)), sizes: steady},
		"answers to a log file": {before: idle, sizes: []uint64{1552, 1552, 1940, 1959, 1940}, echo: true},
		"typing":                {before: idle, sizes: typing, want: true},
		"compressed typing":     {before: timer, sizes: compressed, want: true},
		"typing over a stream":  {before: steady, sizes: typing, want: true},
	} {
		var traffic typingTraffic
		for _, size := range c.before {
			traffic.add(size, false)
		}
		if got := slices.ContainsFunc(c.sizes, func(size uint64) bool { return traffic.add(size, c.echo) }); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestSockDiagCountsOnlyDataReceived(t *testing.T) {
	r := newRig(t)
	diag, err := openSockDiag()
	r.must(err)
	defer diag.close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	r.must(err)
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	r.must(err)
	defer client.Close()
	server, err := listener.Accept()
	r.must(err)
	defer server.Close()
	all, err := diag.list(unix.BPF_TCP_ESTABLISHED)
	r.must(err)
	i := slices.IndexFunc(all, func(s tcpSocket) bool {
		return s.id.local().String() == server.LocalAddr().String() && s.id.peer().String() == client.LocalAddr().String()
	})
	if i < 0 {
		t.Fatalf("the connection is not among %v", all)
	}
	_, err = server.Write(make([]byte, 1000))
	r.must(err)
	_, err = client.Write(make([]byte, 123))
	r.must(err)
	testenv.Eventually(t, "123 bytes", func() bool {
		s, open := diag.get(all[i].id)
		return open && s.received == 123
	})
}

func FuzzDiagReply(f *testing.F) {
	message := make([]byte, unix.NLMSG_HDRLEN+diagMessageSize+unix.SizeofRtAttr+unix.SizeofTCPInfo)
	binary.NativeEndian.PutUint32(message, uint32(len(message)))
	binary.NativeEndian.PutUint16(message[4:], unix.SOCK_DIAG_BY_FAMILY)
	attribute := message[unix.NLMSG_HDRLEN+diagMessageSize:]
	binary.NativeEndian.PutUint16(attribute, uint16(len(attribute)))
	binary.NativeEndian.PutUint16(attribute[2:], diagInfo)
	f.Add(message)
	f.Fuzz(func(t *testing.T, reply []byte) {
		sockets, _, _ := parseDiagReply(reply)
		if len(sockets)*diagMessageSize > len(reply) {
			t.Errorf("%d sockets from %d bytes", len(sockets), len(reply))
		}
		for _, s := range sockets {
			if !s.id.local().IsValid() || !s.id.peer().IsValid() {
				t.Errorf("%v has no address", s)
			}
		}
	})
}

// BenchmarkRemote gives the share of a core that the remote sensor uses alone.
func BenchmarkRemote(b *testing.B) {
	for _, name := range []string{"nobody", "notebook", "notebook-alert"} {
		b.Run(name, func(b *testing.B) {
			r := newRig(b)
			if name != "nobody" {
				r.start(r.command("python3", "-c", `
import socket, time
listener = socket.create_server(("127.0.0.1", 0))
pairs = [(socket.create_connection(listener.getsockname()), listener.accept()) for _ in range(8)]
while not time.sleep(1): pairs[0][0].send(bytes(6))`, "jupyter-lab"))
			}
			s := newSet(bootTime())
			defer s.Close()
			m := r.machine()
			m.isGuest = func(int) bool { return false }
			s.update(func() { s.start(source{name: remoteName}, remote{m}) })
			s.SetAlert(name == "notebook-alert")
			if name != "nobody" {
				r.awaitCheck(s, remoteName, health.Works, "VS Code: 8")
			}
			b.ReportMetric(cpuShare(b)*100, "%core")
		})
	}
}
