package morning

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"sublet/internal/model/queue"
	"sublet/internal/model/user"
	"sublet/test/testenv"
)

// rig is a queue whose jobs end when a test says so, a second apart.
type rig struct {
	*testing.T
	*Teller
	dir string

	mu       sync.Mutex
	ends     []end
	left     int
	warnings []string
}

type end struct {
	who     user.ID
	failure string
}

// newRig's hook is a script, whose $0 is a file that it can write to.
func newRig(t *testing.T, script string) *rig {
	r := &rig{T: t, dir: t.TempDir()}
	options := Options{StateDir: r.dir, Summarize: r.summarize, Warn: r.warn}
	if script != "" {
		testenv.Need(t, "sh")
		options.Hook = []string{"sh", "-c", script, filepath.Join(r.dir, "sent")}
	}
	r.Teller = Open(options)
	t.Cleanup(func() { r.Close() })
	return r
}

func (r *rig) warn(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.warnings = append(r.warnings, text)
}

func (r *rig) summarize(who user.ID, since time.Time) (s Summary, _ error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s.Waiting = r.left
	for i, e := range r.ends {
		at := time.Unix(int64(i), 0)
		if e.who != who || !at.After(since) {
			continue
		}
		if s.Through = at; e.failure == "" {
			s.Done++
		} else {
			s.Failed++
			s.Failures = append(s.Failures, queue.FailedJob{ID: queue.ID(i + 1), Name: e.failure, Reason: "exit status 3"})
		}
	}
	return s, nil
}

func (r *rig) end(who user.ID, failure string, left int) {
	r.mu.Lock()
	r.ends, r.left = append(r.ends, end{who, failure}), left
	r.mu.Unlock()
	r.Ended(who)
}

func (r *rig) restart() {
	r.Close()
	r.Teller = Open(r.Options)
}

func (r *rig) sent() string {
	text, _ := os.ReadFile(filepath.Join(r.dir, "sent"))
	return string(text)
}

func (r *rig) expectNews(who user.ID, want string) {
	r.Helper()
	var got string
	err := r.Tell(who, func(s Summary) error {
		got = s.Title()
		return nil
	})
	if err != nil || got != want {
		r.Errorf("got %q and %v, want %q", got, err, want)
	}
}

func TestEachUserHearsOfTheirOwnJobsOnce(t *testing.T) {
	r := newRig(t, "")
	r.expectNews("1001", "")
	r.end("1001", "", 2)
	r.end("1002", "fit", 1)
	if err := r.Tell("1001", func(Summary) error { return errors.New("no desktop") }); err == nil {
		t.Error("a failure to show was lost")
	}
	r.expectNews("1001", "sublet: 1 job done, 1 left")
	r.restart()
	r.expectNews("1001", "")
	r.expectNews("1002", "sublet: 0 jobs done, 1 failed, 1 left")
}

func TestADamagedRecordLosesNoNews(t *testing.T) {
	r := newRig(t, "")
	r.end("", "", 0)
	if err := os.WriteFile(filepath.Join(r.dir, toldFile), []byte("{"), 0o600); err != nil {
		t.Fatal(err)
	}
	r.restart()
	r.expectNews("", "sublet: 1 job done")
	if len(r.warnings) != 1 {
		t.Error(r.warnings)
	}
}

func TestTheHookHearsOfAFailureAndOfTheEnd(t *testing.T) {
	r := newRig(t, `echo "$SUBLET_QUEUE_EVENT $SUBLET_QUEUE_FAILED $(cat)" >> "$0"`)
	r.end("", "", 3)
	r.end("", "$(date)\n~x \x1b[2J", 2)
	testenv.Eventually(t, "the first message", func() bool { return r.sent() != "" })
	r.end("", "second", 1)
	time.Sleep(2 * gathering)
	r.end("", "", 0)
	r.Close()
	want := `failed 1 sublet: 1 job done, 1 failed, 2 left
Job 2 ($(date) ~x [2J) failed: exit status 3.
Still to finish: 2 jobs.
'sublet logs 2' shows its output, and 'sublet retry --failed' tries again.
drained 1 sublet: 1 job done, 1 failed
Job 3 (second) failed: exit status 3.
The queue is empty.
'sublet logs 3' shows its output, and 'sublet retry --failed' tries again.
`
	if got := strings.ReplaceAll(r.sent(), "`", "'"); got != want {
		t.Error(got)
	}
	r.expectNews("", "sublet: 2 jobs done, 2 failed")
}

func TestWhatAHungHookMissedIsInTheNextMessage(t *testing.T) {
	r := newRig(t, `[ -e "$0" ] || exec sleep 1000; echo "$SUBLET_QUEUE_TITLE" >> "$0"`)
	r.hookTimeout = 100 * time.Millisecond
	r.end("", "", 0)
	r.restart()
	if len(r.warnings) != 1 || !strings.Contains(r.warnings[0], "did not end in time") {
		t.Error(r.warnings)
	}
	if err := os.WriteFile(filepath.Join(r.dir, "sent"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	r.end("", "", 0)
	r.Close()
	if got := r.sent(); got != "sublet: 2 jobs done\n" {
		t.Error(got)
	}
}
