package proc

import (
	"syscall"
	"testing"
)

const statusText = "Name:\tState: R\\nx\nState:\tT (stopped)\nPPid:\t7\nUid:\t5\t0\t0\t0\nNSpgid:\t8\t1\nNSsid:\t9\t1\nVmSize:\t     100 kB\n" +
	"VmRSS:\t      60 kB\nRssAnon:\t      10 kB\nRssShmem:\t       5 kB\nVmSwap:\t       2 kB\nThreads:\t3\n" +
	"SigPnd:\t0000000000000100\nSigIgn:\t0000000000000002\n"

func TestStatusIsParsed(t *testing.T) {
	got, err := parseStatus([]byte(statusText))
	want := Status{
		State: 'T', Parent: 7, Group: 8, Session: 9, Threads: 3, RealUID: 5, Pending: 0x100, Ignored: 2,
		Virtual: 100 << 10, Resident: 60 << 10, Private: 15 << 10, Swapped: 2 << 10,
	}
	if err != nil || got != want || !got.Pending.Has(syscall.SIGKILL) || !got.Ignored.Has(syscall.SIGINT) {
		t.Errorf("got %+v (%v), want %+v", got, err, want)
	}
}

func FuzzStatus(f *testing.F) {
	f.Add([]byte(statusText))
	f.Fuzz(func(t *testing.T, text []byte) {
		if s, err := parseStatus(text); (err == nil) != (s.State != 0) {
			t.Errorf("state %q with error %v", s.State, err)
		}
	})
}
