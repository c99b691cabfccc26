package output

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"sublet/internal/host/self"
	"sublet/test/testenv"
)

func TestMain(m *testing.M) {
	self.Play(Role(func() {}))
	m.Run()
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func job(script string, stdout, stderr *os.File) *exec.Cmd {
	cmd := exec.Command("sh", "-c", script)
	cmd.Stdout, cmd.Stderr = stdout, stderr
	return cmd
}

func TestBothStreamsReachTheLogInOrder(t *testing.T) {
	log := filepath.Join(t.TempDir(), "log")
	c, err := Capture(log, 1<<10)
	must(t, err)
	must(t, job("echo 1; echo 2 >&2; echo 3 >/dev/stderr; seq 4 200000", c.Stream, c.Stream).Run(), c.Close())
	if got := read(t, log); !strings.HasPrefix(got, "1\n2\n3\n4\n") || !strings.HasSuffix(got, "\n200000\n") || len(got) > 1100 {
		t.Errorf("the log has %q", got)
	}
}

func TestOutputWaitsForTheNextCapture(t *testing.T) {
	log := filepath.Join(t.TempDir(), "log")
	stream, err := openFIFO(log + pipeSuffix)
	must(t, err)
	defer stream.Close()
	must(t, job("echo unheard", stream, stream).Run())
	c, err := Capture(log, 0)
	must(t, err)
	must(t, c.Close())
	if got := read(t, log); got != "unheard\n" {
		t.Errorf("the log has %q", got)
	}
}

func TestAJobOutlastsItsTerminal(t *testing.T) {
	log := filepath.Join(t.TempDir(), "log")
	window, terminal, err := pty.Open()
	must(t, err)
	defer terminal.Close()
	must(t, pty.Setsize(window, &pty.Winsize{Rows: 31, Cols: 97}))
	a, err := Attach(log, 0, terminal, terminal)
	must(t, err)
	must(t, job("test -t 1 && test -t 2 && stty size <&2", a.Stdout, a.Stderr).Run())
	if line, _ := bufio.NewReader(window).ReadString('\n'); line != "31 97\r\n" {
		t.Errorf("the terminal shows %q", line)
	}
	must(t, window.Close(), job("seq 100000", a.Stdout, a.Stderr).Run(), a.Close())
	if got := read(t, log); !strings.HasPrefix(got, "31 97\n1\n") || strings.Count(got, "\n") != 100001 {
		t.Errorf("the log has %d lines", strings.Count(got, "\n"))
	}
}

func TestAFileAndAPipeStayApart(t *testing.T) {
	dir := t.TempDir()
	file, errFile := os.Create(dir + "/out")
	reader, pipe, errPipe := os.Pipe()
	must(t, errFile, errPipe)
	a, err := Attach(dir+"/log", 0, file, pipe)
	must(t, err)
	must(t, job("test -f /dev/stdout && echo result; echo complaint >&2", a.Stdout, a.Stderr).Run(), a.Close(), pipe.Close(), file.Close())
	results, _ := os.ReadFile(file.Name())
	complaints, _ := io.ReadAll(reader)
	if string(results) != "result\n" || string(complaints) != "complaint\n" {
		t.Errorf("the file has %q, and the pipe %q", results, complaints)
	}
	if got := read(t, dir+"/log"); !strings.Contains(got, file.Name()) || !strings.HasSuffix(got, "complaint\n") {
		t.Errorf("the log has %q", got)
	}
}

func TestAClosedPipeEndsTheJobOnlyWhileTheUserIsThere(t *testing.T) {
	for _, userIsThere := range []bool{true, false} {
		log := filepath.Join(t.TempDir(), "log")
		reader, pipe, err := os.Pipe()
		must(t, err)
		a, err := Attach(log, 0, pipe, pipe)
		must(t, err, reader.Close(), pipe.Close())
		if !userIsThere {
			must(t, a.finish.Close())
		}
		cmd := job("exec seq 200000", a.Stdout, a.Stderr)
		_ = cmd.Run()
		if broken := cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() == syscall.SIGPIPE; broken != userIsThere {
			t.Errorf("with the user there %v, the job ended with %v", userIsThere, cmd.ProcessState)
		}
		_ = a.Close()
		if !userIsThere {
			testenv.Eventually(t, "the whole log", func() bool { return strings.HasSuffix(read(t, log), "\n200000\n") })
		}
	}
}
