package cli

import (
	"strings"
	"testing"
	"time"

	"sublet/internal/agent/store"
)

func TestTheEndIsForetoldFromTheRunsNotYetOutlived(t *testing.T) {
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
