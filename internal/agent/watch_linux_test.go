package agent

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"sublet/internal/agent/control"
	"sublet/internal/model/lease"
	"sublet/internal/model/policy"
	"sublet/internal/model/timeline"
	"sublet/test/testenv"
)

// rig is a real agent on clocks that only the test moves. They start a day
// behind, so that the presence file never lies in the real future.
type rig struct {
	*testing.T
	dir, keyboard string
	start         time.Time
	mu            sync.Mutex
	now           clocks
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t, dir: t.TempDir(), start: time.Now().Add(-timeline.Day).Truncate(time.Second)}
	r.keyboard, r.now = filepath.Join(r.dir, "keyboard"), clocks{wall: r.start, up: time.Hour, awake: time.Hour}
	r.press()
	signals, done := make(chan os.Signal), make(chan error)
	settings := policy.Defaults(time.UTC)
	settings.Name, settings.Timeout = "timeout", 2*time.Second
	go func() {
		done <- Serve(Options{
			StateDir: r.dir, Presence: []string{"file:" + r.keyboard}, Policy: settings, Signals: signals,
			clock: func() clocks {
				r.mu.Lock()
				defer r.mu.Unlock()
				return r.now
			},
		})
	}()
	t.Cleanup(func() {
		signals <- syscall.SIGTERM
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	testenv.Eventually(t, "the agent to start", func() bool { return r.status().State == lease.Present })
	r.pass(4*time.Second, 4*time.Second, 4*time.Second)
	return r
}

func (r *rig) status() control.Status {
	status, _ := control.Ask(r.dir, control.Request{Verb: control.Look})
	return status
}

func (r *rig) press() {
	draft := r.keyboard + ".new"
	if err := errors.Join(os.WriteFile(draft, nil, 0o600), os.Chtimes(draft, r.now.wall, r.now.wall), os.Rename(draft, r.keyboard)); err != nil {
		r.Fatal(err)
	}
}

// pass moves each clock, and lets the agent see it.
func (r *rig) pass(wall, up, awake time.Duration) control.Status {
	r.mu.Lock()
	r.now = clocks{r.now.wall.Add(wall), r.now.up + up, r.now.awake + awake}
	r.mu.Unlock()
	return r.status()
}

// expectOnReturn has the owner come back, and checks the history in seconds.
func (r *rig) expectOnReturn(want string) {
	r.Helper()
	r.press()
	testenv.Eventually(r, "the return", func() bool { return r.status().State == lease.Present })
	history, err := History(r.dir)
	var got []string
	for s := range history.Segments(timeline.Extent(history.Presences)) {
		got = append(got, fmt.Sprintf("%v %v-%v", s.Kind, s.Start.Sub(r.start).Seconds(), s.End.Sub(r.start).Seconds()))
	}
	if err != nil || strings.Join(got, ", ") != want {
		r.Errorf("got %v, %v\nwant %s", got, err, want)
	}
}

func TestTimeAsleepIsAbsenceAndIsNotLent(t *testing.T) {
	r := newRig(t)
	if status := r.pass(8*time.Hour, 8*time.Hour, 0); status.State != lease.Ready || status.Offered > timeline.Seconds(time.Second) {
		t.Errorf("on waking: %+v", status)
	}
	r.expectOnReturn("presence 0-1, absence 1-28804, presence 28804-28805")
}

func TestAClockSetForwardIsAGapAndEndsNoPause(t *testing.T) {
	r := newRig(t)
	if _, err := control.Ask(r.dir, control.Request{Verb: control.Pause, Time: r.now.wall.Add(time.Minute)}); err != nil {
		t.Fatal(err)
	}
	if status := r.pass(time.Hour, 0, 0); !status.PausedUntil.Equal(r.now.wall.Add(time.Minute)) {
		t.Errorf("after the step: %+v", status)
	}
	_, _ = control.Ask(r.dir, control.Request{Verb: control.Resume})
	r.expectOnReturn("presence 0-1, absence 1-4, gap 4-3604, presence 3604-3605")
}

func TestTimeThatComesTwiceIsAGap(t *testing.T) {
	r := newRig(t)
	r.pass(4*time.Second, 4*time.Second, 4*time.Second)
	r.pass(-5*time.Second, 0, 0)
	for range 2 {
		r.pass(4*time.Second, 4*time.Second, 4*time.Second)
	}
	r.expectOnReturn("presence 0-1, absence 1-3, gap 3-8, absence 8-11, presence 11-12")
}

func TestTimeInWhichTheAgentWasStoppedIsAGap(t *testing.T) {
	r := newRig(t)
	if status := r.pass(time.Minute, time.Minute, time.Minute); status.State != lease.Unknown {
		t.Errorf("after the stop: %+v", status)
	}
	r.expectOnReturn("presence 0-1, absence 1-4, gap 4-64, presence 64-65")
}

func TestTheLeadFollowsTheMeasuredRestore(t *testing.T) {
	var a agent
	a.memo.ReadRate, a.memo.Release = 100e6, 5*time.Second
	for missing, want := range map[int64]time.Duration{0: time.Minute, 8e9: 170 * time.Second, 1e15: policy.MaxLead} {
		if got := a.leadFor(missing); got != want {
			t.Errorf("for %d bytes: %v, want %v", missing, got, want)
		}
	}
}
