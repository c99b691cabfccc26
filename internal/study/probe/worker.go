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
	"slices"
	"strings"
	"time"

	"sublet/internal/host/hardware"
	"sublet/internal/host/self"
)

// progressEvery is how often a busy worker says how far it is.
const progressEvery = 250 * time.Millisecond

// Site is where a worker process runs. The zero value is anywhere on this machine.
type Site struct {
	// Host is the name or address of another machine, which has sublet on its PATH.
	// Shell is the command, such as ssh, that runs a program there.
	Host  string
	Shell []string
	// Cores, if any, are the only ones that it may use. This needs Linux.
	Cores []int
}

// command starts `sublet probe worker`, which calls Work.
func (s Site) command() *exec.Cmd {
	if s.Host == "" {
		return self.Command("sublet", "probe", "worker")
	}
	args := slices.Concat(s.Shell, []string{s.Host, "sublet", "probe", "worker"})
	return exec.Command(args[0], args[1:]...)
}

// task is the first line that a worker reads. One of its parts is set.
type task struct {
	Process *processTask `json:",omitempty"`
	Compute *burstTask   `json:",omitempty"`
	Send    *burstTask   `json:",omitempty"`
}

// status is a line that a worker writes. An empty one says that it is ready.
type status struct {
	Address string `json:",omitempty"`
	// Done counts operations, loops or datagrams so far.
	Done   int64          `json:",omitempty"`
	Result *ProcessReport `json:",omitempty"`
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
	go func() { ended <- runTask(&master{lines: lines, out: json.NewEncoder(out)}) }()
	if err := <-ended; !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

// master is a worker's connection to the command that started it.
type master struct {
	lines    <-chan json.RawMessage
	out      *json.Encoder
	lastSent time.Time
}

func (m *master) receive(value any) error { return json.Unmarshal(<-m.lines, value) }

func (m *master) send(s status) error {
	m.lastSent = time.Now()
	return m.out.Encode(s)
}

// due reports whether it is time to send progress again.
func (m *master) due() bool { return time.Since(m.lastSent) >= progressEvery }

func runTask(m *master) error {
	var t task
	switch err := m.receive(&t); {
	case err != nil:
		return err
	case t.Process != nil:
		return t.Process.serve(m)
	case t.Compute != nil:
		return t.Compute.compute(m)
	case t.Send != nil:
		return t.Send.sendTraffic(m)
	}
	return errors.New("the order is unknown; is the same release of sublet on every machine?")
}

// worker is a running worker process, as its master sees it.
type worker struct {
	name    string
	process *exec.Cmd
	input   io.WriteCloser
	output  io.ReadCloser
	decoder *json.Decoder
	stderr  bytes.Buffer
	// release keeps the context from killing the worker.
	release func() bool
}

// startWorker starts a process and gives it its task. It is killed once ctx is done.
func startWorker(ctx context.Context, name string, site Site, t task) (w *worker, err error) {
	w = &worker{name: name, process: site.command()}
	w.process.Env, w.process.Stderr, w.process.WaitDelay = append(os.Environ(), "GOMAXPROCS=1"), &w.stderr, time.Second
	if w.input, err = w.process.StdinPipe(); err != nil {
		return nil, err
	}
	if w.output, err = w.process.StdoutPipe(); err != nil {
		return nil, err
	}
	if err := hardware.OnCores(site.Cores, w.process.Start); err != nil {
		return nil, fmt.Errorf("cannot start %s: %w", name, err)
	}
	w.decoder, w.release = json.NewDecoder(w.output), context.AfterFunc(ctx, w.kill)
	w.send(t)
	return w, nil
}

// kill also closes the pipes, which a remote shell's own children would survive to hold.
func (w *worker) kill() { _ = errors.Join(w.input.Close(), w.output.Close(), w.process.Process.Kill()) }

// send writes a line. A worker that has died shows when it is next read.
func (w *worker) send(value any) { _ = json.NewEncoder(w.input).Encode(value) }

// receive reads a line. If there is none, it ends the worker and says why.
func (w *worker) receive() (status, error) {
	var s status
	err := w.decoder.Decode(&s)
	if err == nil {
		return s, nil
	}
	w.stop()
	if message := strings.TrimSpace(w.stderr.String()); message != "" {
		return s, fmt.Errorf("%s failed: %.300q", w.name, message)
	}
	if errors.Is(err, io.EOF) {
		return s, fmt.Errorf("%s ended early (%v)", w.name, w.process.ProcessState)
	}
	return s, fmt.Errorf("%s did not answer as a worker does: %w", w.name, err)
}

// await reads until the worker has a result, and passes each gain in its progress
// to advance.
func (w *worker) await(advance func(gain int64)) (ProcessReport, error) {
	for done := int64(0); ; {
		s, err := w.receive()
		if err != nil {
			return ProcessReport{}, err
		}
		if s.Done > done {
			advance(s.Done - done)
			done = s.Done
		}
		if s.Result != nil {
			return *s.Result, nil
		}
	}
}

// stop ends the worker and waits for it. It may be called again.
func (w *worker) stop() {
	if w.process.ProcessState == nil {
		w.release()
		w.kill()
		_ = w.process.Wait()
	}
}
