package sensor

import (
	"testing"
	"time"
)

func TestWakingIsNotASwitchOfSession(t *testing.T) {
	now := time.Now()
	woken := &waking{asleep: time.Hour}
	behind, locked, inFront := session{id: "1"}, session{id: "1", locked: true}, session{id: "1", active: true}
	for _, c := range []struct {
		name          string
		later, asleep time.Duration
		before        session
		input         bool
	}{
		{"a switch long after any sleep", 0, time.Hour, behind, true},
		{"a switch as the clocks jitter", time.Second, time.Hour + time.Millisecond, behind, true},
		{"a switch as a reading of the clocks is held up", time.Second, time.Hour - time.Second, behind, true},
		{"a switch at the next reading", time.Second, time.Hour, behind, true},
		{"the console is back at the first look", time.Minute, 9 * time.Hour, behind, false},
		{"the console is back at a later look", 3 * time.Second, 9 * time.Hour, behind, false},
		{"unlocking as it wakes", time.Second, 9 * time.Hour, locked, true},
		{"a switch once it is awake", wakingTime, 9 * time.Hour, behind, true},
		{"a second, short sleep", time.Minute, 9*time.Hour + time.Second, behind, false},
	} {
		now = now.Add(c.later)
		if got := inFront.lastInput(c.before, now, woken.isRecent(now, c.asleep)).Equal(now); got != c.input {
			t.Errorf("%s: input is %v, want %v", c.name, got, c.input)
		}
	}
}

func TestADesktopThatIsSlowToAnswerIsStillWaking(t *testing.T) {
	for _, c := range []struct {
		answers, reports time.Duration
		waking           bool
	}{
		{time.Second, wakingTime, false},
		{11 * time.Second, 12 * time.Second, true},
		{11 * time.Second, 17 * time.Second, false},
		{slowestWaking, slowestWaking + time.Second, false},
	} {
		woke, w := time.Now(), waking{}
		w.isRecent(woke, time.Hour)
		if w.prolong(woke.Add(c.answers)); w.isRecent(woke.Add(c.reports), time.Hour) != c.waking {
			t.Errorf("%+v", c)
		}
	}
}
