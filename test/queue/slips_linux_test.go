package queue

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAMistypedFolderIsNoSuccess(t *testing.T) {
	t.Parallel()
	s := newStudent(t)
	s.Expect(s.exits(1, "wait", "--state-dir", "typo").stderr, "no folder typo")
	s.Expect(s.exits(0, "queue", "--state-dir", "typo").stderr, "no folder typo")
	s.Expect(s.exits(0, "queue", "--json", "--state-dir", s.Keep).stdout, `"jobs": []`)
	s.exits(0, "submit", "--state-dir", s.State, "true")
	s.exits(0, "wait", "--state-dir", s.State)
}

func TestAScriptRunsAsInAShellOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	s := newStudent(t)
	for name, c := range map[string]struct {
		text, log string
		status    int
	}{
		"crlf":   {"#!/bin/sh\r\necho hello\r\n", "Windows line endings", 127},
		"lost":   {"#! /no/such/python -u\n", `interpreter "/no/such/python"`, 127},
		"bare":   {"echo \"got $1\"\nexit 3\n", "got a  b", 3},
		"binary": {"\x7fELF\x00\nexit 0\n", "exec format error", 126},
	} {
		s.write(name, c.text)
		s.Must(os.Chmod(filepath.Join(s.Dir, name), 0o755))
		id := strings.TrimSpace(s.Sublet("submit", "./"+name, "a  b"))
		s.exits(1, "wait", id)
		s.Expect(s.Sublet("logs", id), c.log)
		if j := s.job(id); !j.endedAs("failed", c.status) {
			t.Errorf("%s ended as %+v, want status %d", name, j, c.status)
		}
	}
}

func TestWhatWouldSurpriseIsSaid(t *testing.T) {
	t.Parallel()
	s := newStudent(t)
	s.Expect(s.exits(1, "submit", "--", "A=/1", "env").stderr, "env A=/1 ...")
	s.Expect(s.exits(0, "submit", "--cores", "99999", "true").stderr, "--cores", "whole machine")
	s.Expect(s.exits(0, "submit", "--memory", "400000G", "true").stderr, "--memory", "whole machine")
	s.exits(0, "wait")
	orphan := s.submit("true", "--after", s.submit("exit 1"))
	s.exits(1, "wait")
	s.Expect(s.exits(0, "logs", orphan).stderr, "no output", "job 3 failed")
	held := s.submit(gate, "--time", "1h")
	s.awaitState(held, "running")
	s.Sublet("pause", "1h")
	s.awaitState(held, "frozen")
	s.Expect(s.Sublet("status"), "frozen: ")
	s.killAgent()
	s.Expect(s.Sublet("queue"), "If an agent starts now, the queue", "office hours")
}
