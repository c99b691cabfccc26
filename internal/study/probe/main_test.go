package probe

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"sublet/test/testenv"
)

// TestMain lets the test binary serve as the worker process too.
func TestMain(m *testing.M) {
	if slices.Equal(os.Args, Site{}.command().Args) {
		if err := Work(os.Stdin, os.Stdout); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	testenv.Seed()
	m.Run()
}

// here is one process on this machine.
var here = []Site{{}}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
