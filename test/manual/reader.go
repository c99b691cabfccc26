//go:build linux

// Package manual runs the commands of the README and of the three guides, as they are
// written. Those of the lab's guides need Slurm, and are run from test/engines/slurm.
package manual

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"sublet/test/desk"
	"sublet/test/testenv"
)

// Reader follows pages, in a folder that holds the files which they take them to have.
type Reader struct {
	*desk.Desk
	checkout string
	running  []*desk.Process
	printed  strings.Builder
}

// NewReader sits at a desk. The checkout is the repository's root.
func NewReader(d *desk.Desk, checkout string) *Reader {
	testenv.Need(d, "make")
	d.Must(os.Mkdir(d.Dir+"/bin", 0o755), os.Mkdir(d.Dir+"/sublet", 0o755))
	d.Env = append(d.Env, "PATH="+d.Dir+"/bin:"+filepath.Dir(desk.Binary)+":"+os.Getenv("PATH"))
	WriteSamples(d)
	return &Reader{Desk: d, checkout: checkout}
}

func read(tb testing.TB, path ...string) string {
	text, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		tb.Fatal(err)
	}
	return string(text)
}

// step is a line of commands, or a whole file of settings.
var step = regexp.MustCompile("(?m)^    (\\S.*)$|(?s:```toml\n(.*?)```)")

// Follow does all that the pages say, in order, and returns what was printed.
func (r *Reader) Follow(pages ...string) string {
	for _, page := range pages {
		for _, found := range step.FindAllStringSubmatch(read(r, r.checkout, page), -1) {
			r.do(found[1], found[2])
		}
	}
	for _, process := range r.running {
		r.stop(process)
	}
	return r.printed.String()
}

func (r *Reader) do(line, settings string) {
	line, _, _ = strings.Cut(line, "  #")
	switch line = strings.TrimSpace(line); {
	case line == "":
		r.Must(os.WriteFile(r.Dir+"/sublet/config.toml", []byte(settings), 0o644))
	case strings.HasPrefix(line, "export "):
		r.Env = append(r.Env, strings.Fields(line)[1:]...)
	case strings.HasPrefix(line, "go "):
		r.goCommand(line)
	case service.MatchString(line):
		r.leaveRunning(line)
	case line == "sublet reserve rooms":
		r.runUntil(line, "offered")
	case strings.HasPrefix(line, "cat slurm-"):
		r.paste()
		r.runUntil(line, "Hello")
	default:
		r.run(line, "", nil)
	}
}

func (r *Reader) stop(process *desk.Process) {
	process.Signal(syscall.SIGTERM)
	if status := process.ExitStatus(); status != 0 {
		r.Errorf("%v exited with %d", process.Args, status)
	}
	r.printed.WriteString(process.Printed())
}

var submitLine = regexp.MustCompile(`To send jobs there with slurm:\n(.*)`)

// paste runs the line that `reserve` has printed, as the guide says to.
func (r *Reader) paste() {
	pasted := submitLine.FindStringSubmatch(r.printed.String())
	if pasted == nil {
		r.Fatal("no line to paste was printed")
	}
	r.run(pasted[1], "", nil)
}

// runUntil repeats a command for which the guide names something to wait for.
func (r *Reader) runUntil(line, awaited string) {
	testenv.Eventually(r, line+" to print "+awaited, func() bool {
		time.Sleep(200 * time.Millisecond)
		output, _ := r.Command("sh", "-c", line).Output()
		return strings.Contains(string(output), awaited)
	})
	r.run(line, "", nil)
}

func (r *Reader) run(line, dir string, env []string) {
	cmd := r.Command("sh", "-c", line)
	cmd.Dir, cmd.Env = cmp.Or(dir, cmd.Dir), append(env, cmd.Env...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		r.Fatalf("%s: %v\n%s", line, err, output)
	}
	r.Logf("$ %s\n%s", line, output)
	r.printed.Write(output)
}

// service matches the commands that run until they are stopped, and ready what each
// prints once it is of use.
var (
	service = regexp.MustCompile(`^sublet (agent|hub)( --|$)`)
	ready   = regexp.MustCompile(`is at http|Reporting to the hub`)
)

func (r *Reader) leaveRunning(line string) {
	if last := len(r.running) - 1; strings.HasPrefix(line, "sublet agent") && last >= 0 && strings.Contains(r.running[last].Args[2], "sublet agent") {
		// The page has said to stop the one before.
		r.stop(r.running[last])
		r.running = r.running[:last]
	}
	process := r.Launch(r.Command("sh", "-c", "exec "+line))
	r.running = append(r.running, process)
	testenv.Eventually(r, line, func() bool {
		return ready.MatchString(process.Printed()) || line == "sublet agent" && process.Printed() != ""
	})
}

// goCommand runs in the checkout, with the caller's own Go settings and caches.
func (r *Reader) goCommand(line string) {
	if line == "go test ./..." {
		// That is the command which is running now, or is in CI.
		r.Expect(read(r, r.checkout, ".ci/run"), "step "+line+"\n")
		return
	}
	home, err := os.UserHomeDir()
	r.Must(err)
	r.run("HOME='"+home+"' XDG_CONFIG_HOME='"+os.Getenv("XDG_CONFIG_HOME")+"' "+line, r.checkout, append(os.Environ(), "GOBIN="+r.Dir+"/bin", "CGO_ENABLED=0"))
}
