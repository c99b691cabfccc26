package probe

import (
	"fmt"
	"os"
	"testing"

	"sublet/test/testenv"
)

const workerArgument = "as-a-worker"

// TestMain lets the test binary serve as the worker process too.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == workerArgument {
		if err := Work(os.Stdin, os.Stdout); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	testenv.Seed()
	m.Run()
}

func here(t *testing.T) []Site {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	return []Site{{Command: []string{self, workerArgument}}}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
