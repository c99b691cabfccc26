package store

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"
)

func openTestCommand(t *testing.T, dir, folder string, words ...string) *Command {
	t.Helper()
	command, err := OpenCommand(dir, words, folder)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = command.Close() })
	return command
}

// runOnce stores a run, and returns what was remembered before it.
func runOnce(t *testing.T, command *Command, run time.Duration) Runs {
	t.Helper()
	before, err := command.Begin()
	if err == nil {
		err = command.Finish(run)
	}
	if err != nil {
		t.Fatal(err)
	}
	return before
}

func TestRunsAreKeptByCommandAndFolder(t *testing.T) {
	dir := t.TempDir()
	here := openTestCommand(t, dir, "/a", "make", "all")
	for _, run := range []time.Duration{3, 0, 5} {
		runOnce(t, here, run)
	}
	runOnce(t, openTestCommand(t, dir, "/b", "make", "all"), 7)
	runOnce(t, openTestCommand(t, dir, "/a", "make all"), 11)
	runOnce(t, openTestCommand(t, dir, "/a", "mak", "eall"), 13)
	got := runOnce(t, here, 0)
	if !slices.Equal(got.Here, []time.Duration{3, 5}) || !slices.Equal(got.Elsewhere, []time.Duration{7}) || got.Unfinished {
		t.Errorf("%+v", got)
	}
	if other := openTestCommand(t, t.TempDir(), "/a", "make", "all"); bytes.Equal(other.words, here.words) {
		t.Error("two state folders hash a command alike")
	}
}

func TestOnlyTheLatestRunsAreKept(t *testing.T) {
	command := openTestCommand(t, t.TempDir(), "/a", "make")
	for run := range time.Duration(runsKept + 5) {
		runOnce(t, command, run+1)
	}
	if got := runOnce(t, command, 0).Here; len(got) != runsKept || got[0] != 6 {
		t.Errorf("kept %v", got)
	}
}

func TestRunTimesOfANewerFormatAreRefused(t *testing.T) {
	dir := t.TempDir()
	if _, err := openTestCommand(t, dir, "/a", "make").db.Exec("PRAGMA user_version = 99"); err != nil {
		t.Fatal(err)
	}
	if _, err := OpenCommand(dir, []string{"make"}, "/a"); err == nil || !strings.Contains(err.Error(), "upgrade sublet") {
		t.Errorf("got %v", err)
	}
}
