package output

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strconv"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"sublet/internal/host/child"
	"sublet/internal/host/proc"
	"sublet/internal/host/self"
)

// Attachment gives a job the user's streams, in such a way that it outlasts them.
type Attachment struct {
	// Stdout and Stderr are for the job. Each is a terminal if the user's is.
	Stdout, Stderr *os.File

	relay *exec.Cmd
	// ends are the job's ends of what the relay reads.
	ends   []*os.File
	finish *os.File
}

// Attach starts a relay, which is a process that copies a job's output both to the user's
// streams and to a log. It outlives this process, and goes on with the log alone once
// the streams are closed. A stream that is a file or a device needs no relay, so the job
// gets it as it is, and the log says where it leads.
func Attach(log string, capBytes int64, stdout, stderr *os.File) (*Attachment, error) {
	finished, finish, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	a := &Attachment{finish: finish, relay: self.Command(relayName, log, strconv.FormatInt(capBytes, 10))}
	a.relay.Dir, a.relay.ExtraFiles = "/", []*os.File{finished}
	child.Detach(a.relay)
	defer func() {
		// After the first, every other file is the user's.
		_ = finished.Close()
		for i := 1; i < len(a.relay.ExtraFiles); i += 2 {
			_ = a.relay.ExtraFiles[i].Close()
		}
	}()
	note := func(text string) { _ = Note(log, capBytes, text) }
	a.Stdout, err = a.interpose(stdout, "output", note)
	a.Stderr = a.Stdout
	if err == nil && (len(a.ends) == 0 || !sameFile(stdout, stderr)) {
		a.Stderr, err = a.interpose(stderr, "errors", note)
	}
	if err == nil && len(a.ends) > 0 {
		a.relay.Args = append(a.relay.Args, strconv.Itoa(len(a.ends)))
		err = a.relay.Start()
	}
	if err != nil {
		_ = a.Close()
		return nil, fmt.Errorf("relay the job's output: %w", err)
	}
	return a, nil
}

func sameFile(a, b *os.File) bool {
	first, errA := a.Stat()
	second, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// interpose returns what the job gets in place of one of the user's streams.
func (a *Attachment) interpose(stream *os.File, what string, note func(string)) (*os.File, error) {
	var source, end *os.File
	info, err := stream.Stat()
	switch {
	case err != nil:
	case term.IsTerminal(int(stream.Fd())):
		source, end, err = openTerminal(stream)
	case info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0:
		source, end, err = os.Pipe()
	default:
		note(fmt.Sprintf("the job writes its %s to %q", what, proc.Of(os.Getpid()).Link(fmt.Sprint("fd/", stream.Fd()))))
		return stream, nil
	}
	if err != nil {
		return nil, err
	}
	a.ends, a.relay.ExtraFiles = append(a.ends, end), append(a.relay.ExtraFiles, source, stream)
	return end, nil
}

// openTerminal returns a terminal like the user's. It leaves the ends of lines to that one.
func openTerminal(like *os.File) (master, slave *os.File, err error) {
	if master, slave, err = pty.Open(); err != nil {
		return nil, nil, err
	}
	if modes, err := unix.IoctlGetTermios(int(like.Fd()), unix.TCGETS); err == nil {
		modes.Oflag &^= unix.OPOST
		_ = unix.IoctlSetTermios(int(slave.Fd()), unix.TCSETS, modes)
	}
	copySize(like, master)
	return master, slave, nil
}

// copySize reports false if from is no terminal, or has been hung up.
func copySize(from, to *os.File) bool {
	size, err := unix.IoctlGetWinsize(int(from.Fd()), unix.TIOCGWINSZ)
	return err == nil && unix.IoctlSetWinsize(int(to.Fd()), unix.TIOCSWINSZ, size) == nil
}

// Close returns once all that the job wrote has been passed on. The job must have ended.
// A process that leaves its job running exits without it.
func (a *Attachment) Close() (err error) {
	_, _ = a.finish.Write([]byte{1})
	for _, end := range a.ends {
		err = errors.Join(err, end.Close())
	}
	if a.relay.Process != nil {
		err = errors.Join(err, a.relay.Wait())
	}
	return errors.Join(err, a.finish.Close())
}
