package queue

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"sublet/test/desk"
	"sublet/test/testenv"
)

const trivialJobs = 1000

// rival is a queue, as shell commands. Each has its socket and its files in the desk's folder.
type rival struct {
	name, program string
	// start leaves it running, with two slots.
	start string
	// fill queues the jobs, each of which appends a line to the file "ran".
	fill, wait string
}

func each(submit string) string {
	return fmt.Sprintf("for i in $(seq %d); do %s 'echo >> ran'; done", trivialJobs, submit)
}

// pueue gives its command to sh itself.
var rivals = []rival{
	{"sublet", "sh", "sublet submit true; sublet wait", each("sublet submit sh -c"), "sublet wait"},
	{"sublet-file", "sh", "sublet submit true; sublet wait", fmt.Sprintf("yes 'echo >> ran' | head -%d | sublet submit --file -", trivialJobs), "sublet wait"},
	{"task-spooler", "tsp", "tsp -S 2", each("tsp sh -c"), "tsp -w"},
	{"pueue", "pueued", "pueued -d; until pueue parallel 2; do sleep 0.1; done", each("pueue add"), "pueue wait -q"},
}

// shell runs a script with its output in a file, which a daemon may keep open.
func (s student) shell(script string) {
	s.Helper()
	script = `sublet() { "$0" "$@"; }; exec > shell.log 2>&1; ` + script
	if err := s.Command("sh", "-ec", script, desk.Binary).Run(); err != nil {
		s.Fatalf("%s: %v\n%.2000s", script, err, s.read("shell.log"))
	}
}

// BenchmarkSubmitAndDrain times 1,000 trivial jobs, two at a time, from the first submit to the last end.
func BenchmarkSubmitAndDrain(b *testing.B) {
	for _, r := range rivals {
		b.Run(r.name, func(b *testing.B) {
			testenv.Need(b, r.program)
			var filling time.Duration
			for b.Loop() {
				b.StopTimer()
				s := newStudent(b, "SUBLET_SLOTS=2")
				s.Env = append(s.Env, "XDG_RUNTIME_DIR="+s.Dir, "TMPDIR="+s.Dir, "TS_SOCKET="+s.Dir+"/tsp.sock")
				s.shell(r.start)
				b.StartTimer()
				began := time.Now()
				s.shell(r.fill)
				filling += time.Since(began)
				s.shell(r.wait)
				testenv.Eventually(b, "every job to have run", func() bool { return len(s.read("ran")) == trivialJobs })
			}
			b.ReportMetric(filling.Seconds()/float64(b.N), "submit-s/op")
		})
	}
}

// BenchmarkWithJobsWaiting times a command while an agent runs two jobs and the rest wait.
func BenchmarkWithJobsWaiting(b *testing.B) {
	for _, waiting := range []int{100, 100_000} {
		b.Run(fmt.Sprint(waiting), func(b *testing.B) {
			s := newStudent(b, "SUBLET_SLOTS=2")
			s.write("list", strings.Repeat("sleep 3600\n", waiting))
			s.Sublet("submit", "--file", "list")
			s.await("jobs to run", func() bool { return s.Status().GuestRunning })
			for _, args := range [][]string{{"status"}, {"queue"}, {"submit", "true"}} {
				b.Run(args[0], func(b *testing.B) {
					for b.Loop() {
						if err := s.Command(desk.Binary, args...).Run(); err != nil {
							b.Fatal(err)
						}
					}
				})
			}
		})
	}
}
