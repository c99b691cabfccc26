package agent

import (
	"slices"
	"strings"
	"testing"
	"time"

	"sublet/internal/agent/store"
)

func TestTheEndIsPredictedFromTheRunsNotYetOutlived(t *testing.T) {
	now := time.Date(2025, 3, 3, 22, 0, 0, 0, time.UTC)
	past := store.Runs{Here: []time.Duration{5 * time.Hour, time.Hour, time.Hour}, Elsewhere: []time.Duration{time.Minute}}
	for ran, want := range map[time.Duration]string{
		0: "at 23:00, in 1 h,", 20 * time.Minute: "at 22:40, in 40 min,", 2 * time.Hour: "at 01:00 tomorrow, in 3 h,", 6 * time.Hour: "longer than it has taken",
	} {
		if got := sayWhenDone(past, ran, now, time.UTC); !strings.Contains(got, want) {
			t.Errorf("after %v: %q lacks %q", ran, got, want)
		}
	}
	if got := sayUsualRun(past); !strings.Contains(got, "take 1 h of running time (3 earlier runs took 1 h to 5 h)") {
		t.Errorf("here: %q", got)
	}
	if got := sayUsualRun(store.Runs{Elsewhere: past.Elsewhere}); !strings.Contains(got, "1 min") || !strings.Contains(got, "uncertain") {
		t.Errorf("elsewhere: %q", got)
	}
	past.Unfinished = true
	if got := sayWhenDone(past, 0, now, time.UTC); got != "" {
		t.Errorf("of an adopted guest, whose time so far is unknown: %q", got)
	}
}

func TestOnlyTheTimeLentToARunThatWasNotInterruptedIsRemembered(t *testing.T) {
	inRig(t, func(r *rig) {
		r.lend()
		r.expectNotice("how long it will take is uncertain")
		r.pass(4 * time.Second)
		r.press()
		r.pass(restoreTime + 6*time.Second)
		r.endGuest(0)
		r.pass(restoreTime)
		r.expectExit(0)

		r.startRun()
		r.expectNotice("should take 10 s of running time")
		r.pass(20 * time.Second)
		r.cancel(nil)
		r.endGuest(0)
		r.pass(restoreTime)
		r.expectExit(0)
		if runs := r.agent.timer.past.Here; !slices.Equal(runs, []time.Duration{10 * time.Second}) {
			r.Errorf("after the first run: %v", runs)
		}

		r.startRun()
		if runs := r.agent.timer.past; len(runs.Here) != 1 || runs.Unfinished {
			r.Errorf("after the interrupted run: %+v", runs)
		}
	})
}
