//go:build linux

// Package release checks that the program keeps the promises of the last release.
//
// Each test asks the program questions, and notes the answers as facts, one to a
// line. testdata has the facts that the release gave, and the folders that it made.
// A test fails if one of those facts no longer holds, unless it is among the
// intended changes. make-fixtures renews testdata.
package release

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

var (
	program = flag.String("program", "", "test this `file`, and build none")
	record  = flag.Bool("record", false, "take the program for the release, and write its facts to testdata")
	// cannotIsolate says why the tests are not on the bare machine, if they are not.
	cannotIsolate error
)

// TestMain builds the program, and starts the tests again under isolate.
func TestMain(m *testing.M) {
	const isolated = "SUBLET_TEST_ISOLATED"
	flag.Parse()
	if os.Getenv(isolated) != "" {
		os.Exit(m.Run())
	}
	if output, err := exec.Command("./isolate", os.DevNull, "true").CombinedOutput(); err != nil {
		cannotIsolate = fmt.Errorf("the tests need the right to make namespaces: %w: %s", err, output)
		os.Exit(m.Run())
	}
	if err := runIsolated(isolated + "=1"); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

func runIsolated(mark string) error {
	if *program == "" {
		dir, err := os.MkdirTemp("", "sublet-release-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		*program = filepath.Join(dir, "sublet")
		build := exec.Command("go", "build", "-o", *program, "sublet/cmd/sublet")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if output, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
	}
	tests := exec.Command("./isolate", append([]string{*program}, os.Args...)...)
	tests.Env, tests.Stdout, tests.Stderr = append(os.Environ(), mark), os.Stdout, os.Stderr
	return tests.Run()
}

// missing skips a test that lacks something, or fails it in CI.
func missing(t *testing.T, reason error) {
	t.Helper()
	if os.Getenv("CI") != "" || *record {
		t.Fatal(reason)
	}
	t.Skip(reason)
}
