package guest

import (
	"syscall"
	"testing"
)

const statusText = "Name:\tState: R\\nx\nState:\tT (stopped)\nPPid:\t7\nNSpgid:\t8\t1\nNSsid:\t9\t1\nVmSize:\t     100 kB\n" +
	"VmRSS:\t      60 kB\nRssAnon:\t      10 kB\nRssShmem:\t       5 kB\nVmSwap:\t       2 kB\nThreads:\t3\n" +
	"SigPnd:\t0000000000000100\nSigIgn:\t0000000000000002\n"

func TestStatusIsParsed(t *testing.T) {
	got, err := parseStatus([]byte(statusText))
	want := status{
		state: 'T', parent: 7, group: 8, session: 9, threads: 3, pending: 0x100, ignored: 2,
		virtual: 100 << 10, resident: 60 << 10, private: 15 << 10, swapped: 2 << 10,
	}
	if err != nil || got != want || !got.pending.has(syscall.SIGKILL) || !got.ignored.has(syscall.SIGINT) {
		t.Errorf("got %+v (%v), want %+v", got, err, want)
	}
}

func FuzzStatus(f *testing.F) {
	f.Add([]byte(statusText))
	f.Fuzz(func(t *testing.T, text []byte) {
		if s, err := parseStatus(text); (err == nil) != (s.state != 0) {
			t.Errorf("state %q with error %v", s.state, err)
		}
	})
}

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
