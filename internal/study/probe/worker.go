package probe

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"sublet/internal/host/hardware"
)

// Site is where a worker process runs.
type Site struct {
	// Command starts a process that calls Work on its standard input and output.
	Command []string
	// Host is the name or address at which other workers reach it. Empty means
	// loopback.
	Host string
	// Cores, if any, are the only ones that it may use. This needs Linux.
	Cores []int
}

// order is the first line that a worker reads. One of its parts is set.
type order struct {
	Member  *memberOrder `json:",omitempty"`
	Compute *burstOrder  `json:",omitempty"`
	Send    *burstOrder  `json:",omitempty"`
}

// news is a line that a worker writes. An empty one says that it is ready.
type news struct {
	Address string `json:",omitempty"`
	// Done counts operations, loops or datagrams so far.
	Done   int64          `json:",omitempty"`
	Result *ProcessResult `json:",omitempty"`
}

// Work is a worker process's whole life. It returns as soon as its input ends,
// whatever it was doing, so no worker outlives the command that started it. The
// caller must then exit.
func Work(in io.Reader, out io.Writer) error {
	// A worker stands for one task that wants a core.
	runtime.GOMAXPROCS(1)
	lines, ended := make(chan json.RawMessage, 1), make(chan error, 2)
	go func() {
		for input := json.NewDecoder(in); ; {
			var line json.RawMessage
			if err := input.Decode(&line); err != nil {
				ended <- err
				return
			}
			lines <- line
		}
	}()
	go func() { ended <- obey(master{lines, json.NewEncoder(out)}) }()
	if err := <-ended; !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

// master is a worker's line to the command that started it.
type master struct {
	lines <-chan json.RawMessage
	out   *json.Encoder
}

func (m master) hear(value any) error { return json.Unmarshal(<-m.lines, value) }
func (m master) tell(n news) error    { return m.out.Encode(n) }

func obey(m master) error {
	var o order
	switch err := m.hear(&o); {
	case err != nil:
		return err
	case o.Member != nil:
		return o.Member.serve(m)
	case o.Compute != nil:
		return o.Compute.compute(m)
	case o.Send != nil:
		return o.Send.send(m)
	}
	return errors.New("the order is unknown; is the same release of sublet on every machine?")
}

// worker is a running worker process, as its master sees it.
type worker struct {
	name       string
	process    *exec.Cmd
	input      io.WriteCloser
	output     *json.Decoder
	complaints bytes.Buffer
}

// startWorker starts a process and gives it its order. It is killed once ctx is done.
func startWorker(ctx context.Context, name string, site Site, o order) (*worker, error) {
	w := &worker{name: name, process: exec.CommandContext(ctx, site.Command[0], site.Command[1:]...)}
	w.process.Env, w.process.Stderr, w.process.WaitDelay = append(os.Environ(), "GOMAXPROCS=1"), &w.complaints, time.Second
	var err error
	if w.input, err = w.process.StdinPipe(); err != nil {
		return nil, err
	}
	output, err := w.process.StdoutPipe()
	if err != nil {
		return nil, err
	}
	w.output = json.NewDecoder(output)
	// A remote shell's own children would survive the kill, and hold the pipes.
	w.process.Cancel = func() error { return errors.Join(w.input.Close(), output.Close(), w.process.Process.Kill()) }
	if err := hardware.OnCores(site.Cores, w.process.Start); err != nil {
		return nil, fmt.Errorf("cannot start %s: %w", name, err)
	}
	w.tell(o)
	return w, nil
}

// tell writes a line. A worker that has died shows when it is next heard.
func (w *worker) tell(value any) { _ = json.NewEncoder(w.input).Encode(value) }

// hear reads a line. If there is none, it ends the worker and says why.
func (w *worker) hear() (news, error) {
	var n news
	err := w.output.Decode(&n)
	if err == nil {
		return n, nil
	}
	w.stop()
	if complaint := strings.TrimSpace(w.complaints.String()); complaint != "" {
		return n, fmt.Errorf("%s failed: %.300q", w.name, complaint)
	}
	if errors.Is(err, io.EOF) {
		return n, fmt.Errorf("%s ended early (%v)", w.name, w.process.ProcessState)
	}
	return n, fmt.Errorf("%s did not answer as a worker does: %w", w.name, err)
}

// stop ends the worker and waits for it. It may be called again.
func (w *worker) stop() {
	if w.process.ProcessState == nil {
		_ = w.process.Cancel()
		_ = w.process.Wait()
	}
}
