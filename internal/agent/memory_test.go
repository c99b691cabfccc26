package agent

import (
	"strings"
	"testing"
	"time"

	"sublet/internal/host/guest"
	"sublet/internal/host/workingset"
	"sublet/internal/model/health"
	"sublet/internal/model/policy"
)

func warningTexts(a *agent) string {
	var texts []string
	for _, warning := range a.notices.warnings {
		texts = append(texts, warning.Text)
	}
	return strings.Join(texts, "\n")
}

func TestOnlySkipsWithARemedyAreWarnedOf(t *testing.T) {
	skips := []workingset.Skip{
		{Reason: "this user may not read the process's memory", Count: 3},
		{Reason: "the time allowed for the snapshot ran out", Count: 40},
	}
	a := &agent{}
	a.Keep = []string{"/data"}
	a.warnOfSkips(health.PartialSnapshot, skips)
	if got := warningTexts(a); !strings.Contains(got, "--snapshot-budget") || strings.Contains(got, "may not read") {
		t.Errorf("with --keep: %q", got)
	}
	a.Keep = nil
	a.warnOfSkips(health.PartialSnapshot, skips)
	if len(a.notices.warnings) > 0 {
		t.Errorf("with the defaults: %q", warningTexts(a))
	}
}

func TestKeptMemoryIsWarnedOfWithItsRemedyUntilItIsGivenBack(t *testing.T) {
	much := &guest.KeptError{Bytes: 1 << 30, Reason: "there is no swap", Remedy: "Add a swap file."}
	for _, next := range []error{nil, &guest.KeptError{Bytes: 9 << 20, Reason: much.Reason, Remedy: much.Remedy}} {
		a := &agent{}
		a.warnOfKept(much)
		if got := warningTexts(a); !strings.Contains(got, "1.0 GiB stays, because there is no swap. Add a swap file.") {
			t.Errorf("got %q", got)
		}
		a.warnOfKept(next)
		if len(a.notices.warnings) > 0 {
			t.Errorf("after %v: %q", next, warningTexts(a))
		}
	}
}

func TestStatusAndDoctorGiveTheSameMemoryMode(t *testing.T) {
	a := &agent{}
	if mode, sentence := a.memoryMode(); mode != "" || sentence != "" {
		t.Errorf("with no guest: %q, %q", mode, sentence)
	}
	a.GuestMemory, a.guest.memoryPhrase = resolveMemory(guest.Memory{})
	mode, sentence := a.memoryMode()
	if mode != "all" && mode != "spare" || !strings.Contains(sentence, mode) || !strings.Contains(sentence, ", because ") {
		t.Errorf("auto became %q: %q", mode, sentence)
	}
	if check := checkMemory(guest.Memory{}); !strings.Contains(check.Detail, a.guest.memoryPhrase) {
		t.Errorf("doctor says %q, and status %q", check.Detail, sentence)
	}
}

func TestTheLeadFollowsTheMeasuredRestore(t *testing.T) {
	var a agent
	a.saved.ReadRate, a.saved.Release = 100e6, 5*time.Second
	for missing, want := range map[int64]time.Duration{0: time.Minute, 8e9: 170 * time.Second, 1e15: policy.MaxLead} {
		if got := a.leadFor(missing); got != want {
			t.Errorf("for %d bytes: %v, want %v", missing, got, want)
		}
	}
}
