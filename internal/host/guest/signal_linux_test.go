package guest

import (
	"syscall"
	"testing"
)

func TestSignalNames(t *testing.T) {
	for name, want := range map[string]syscall.Signal{
		"TERM": syscall.SIGTERM, "sigusr1": syscall.SIGUSR1, "2": syscall.SIGINT, "40": 40,
		"": 0, "SIG": 0, "0": 0, "-9": 0, "65": 0, "STOP": 0, "CONT": 0, "NOPE": 0,
	} {
		if got, err := ParseSignal(name); got != want || (err == nil) != (want != 0) {
			t.Errorf("%q: got %d (%v), want %d", name, got, err, want)
		}
	}
}

func FuzzSignal(f *testing.F) {
	f.Add("SIGTERM")
	f.Add("15")
	f.Fuzz(func(t *testing.T, name string) {
		if sig, err := ParseSignal(name); err == nil && (sig < 1 || sig > lastSignal) {
			t.Errorf("%q became %d", name, sig)
		}
	})
}
