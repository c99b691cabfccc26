package locks

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"sublet/internal/host/proc"
	"sublet/test/testenv"
)

func baseNames(locks []lock) (names []string) {
	for _, l := range locks {
		names = append(names, filepath.Base(l.path))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func TestTheLocksOfRealProgramsAreFound(t *testing.T) {
	testenv.Need(t, "sqlite3", "flock", "git")
	const (
		wal  = `sqlite3 db 'pragma journal_mode=wal' 'create table t(x)' `
		repo = `git init -qb main . && git config user.name a && git config user.email a@localhost && touch f && git add f && git commit -qm one && echo x >f && `
	)
	for name, c := range map[string]struct{ script, want string }{
		"flock":            {`flock f ./hold`, "f"},
		"inherited flock":  {`exec 9>f; flock -s 9; ./hold`, "f"},
		"flock let go":     {`exec 9>f.lock; flock 9; flock -u 9; ./hold`, ""},
		"deleted file":     {`exec 9>f; flock 9; rm f; ./hold`, ""},
		"journal, writing": {`sqlite3 db 'begin immediate' '.shell ./hold'`, "db"},
		"journal, reading": {`sqlite3 db 'create table t(x)' begin 'select * from t' '.shell ./hold'`, "db"},
		"journal, idle":    {`sqlite3 db 'create table t(x)' '.shell ./hold'`, ""},
		"WAL, writing":     {wal + `'begin immediate' '.shell ./hold'`, "db"},
		"WAL, reading":     {wal + `begin 'select * from t' '.shell ./hold'`, ""},
		"WAL, idle":        {wal + `'.shell ./hold'`, ""},
		"git commit":       {repo + `ln -s ../../hold .git/hooks/pre-commit && git commit -am two`, "index.lock"},
		"git worktree":     {repo + `git worktree add -q w && ln -s ../../hold .git/hooks/pre-commit && echo y >w/f && git -C w commit -am two`, "index.lock"},
		"git ref":          {repo + `ln -s ../../hold .git/hooks/reference-transaction && git branch a/b`, "b.lock"},
		"git, stale lock":  {repo + `touch -d yesterday .git/old.lock && git -c 'alias.wait=!./hold' wait`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			if err := os.WriteFile(dir+"/hold", []byte("#!/bin/sh\ntouch \"$HOME/held\"; exec sleep 600\n"), 0o700); err != nil {
				t.Fatal(err)
			}
			cmd := exec.Command("sh", "-c", c.script)
			cmd.Dir, cmd.Env, cmd.SysProcAttr = dir, []string{"HOME=" + dir, "PATH=" + os.Getenv("PATH")}, &syscall.SysProcAttr{Setpgid: true}
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			defer func() {
				_ = unix.Kill(-cmd.Process.Pid, unix.SIGKILL)
				_ = cmd.Wait()
			}()
			testenv.Eventually(t, "the program to wait", func() bool { return unix.Access(dir+"/held", 0) == nil })
			pids, _ := proc.System.PIDs()
			pids = slices.DeleteFunc(pids, func(pid int) bool { return !proc.Under(pid, cmd.Process.Pid) })
			if got := append(baseNames(held(pids)), ""); got[0] != c.want || len(got) > 2 {
				t.Errorf("found %q, want %q", got, c.want)
			}
		})
	}
}

func FuzzParseLock(f *testing.F) {
	f.Add("lock:\t1: OFDLCK ADVISORY  WRITE -1 00:13:11691 0 EOF\n")
	f.Fuzz(func(t *testing.T, line string) {
		if holding, _, ok := parseLock(line); ok == (holding == "") {
			t.Errorf("%q gave %q, %v", line, holding, ok)
		}
	})
}
