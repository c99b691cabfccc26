package locks

import (
	"cmp"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"sublet/internal/host/proc"
)

// startSlack covers the error in a process's start, which goes by the second of the boot.
const startSlack = 2 * time.Second

// ofGit returns the lock files in the repository of a git process that are newer than it.
// git closes them while it runs a hook or an editor, so no descriptor shows them.
func ofGit(p proc.Dir) (locks []lock) {
	if name := proc.Value(p.Path("comm")); name != "git" && !strings.HasPrefix(name, "git-") {
		return nil
	}
	started, err := p.Started()
	dir := gitDir(p)
	if err != nil || dir == "" {
		return nil
	}
	add := func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".lock") {
			return nil //nolint:nilerr // What has gone meanwhile is no lock.
		}
		if info, err := entry.Info(); err == nil && info.ModTime().After(started.Add(-startSlack)) {
			locks = append(locks, lock{path, string(p)})
		}
		return nil
	}
	// A linked worktree has an index of its own, and shares the rest.
	for _, dir := range []string{dir, pointer(filepath.Join(dir, "commondir"), "")} {
		if dir == "" {
			continue
		}
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			_ = add(filepath.Join(dir, entry.Name()), entry, nil)
		}
		_ = filepath.WalkDir(filepath.Join(dir, "refs"), add)
		_ = filepath.WalkDir(filepath.Join(dir, "reftable"), add)
	}
	return locks
}

// gitDir finds a process's repository as git does; see gitrepository-layout(5).
func gitDir(p proc.Dir) string {
	dir, args := p.Link("cwd"), p.Args()
	named := cmp.Or(proc.Option(args, "--git-dir"), p.Getenv("GIT_DIR"))
	for _, arg := range args {
		if value, ok := strings.CutPrefix(arg, "--git-dir="); ok {
			named = value
		}
	}
	if named != "" && isRepository(resolve(dir, named)) {
		return resolve(dir, named)
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		dotGit := filepath.Join(dir, ".git")
		for _, candidate := range []string{dotGit, pointer(dotGit, "gitdir: "), dir} {
			if candidate != "" && isRepository(candidate) {
				return candidate
			}
		}
	}
	return ""
}

func isRepository(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, "HEAD"))
	return err == nil
}

// pointer returns the repository that a small file names after a prefix, or "". It waits
// for no pipe, and follows no link.
func pointer(path, prefix string) string {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	_ = file.SetReadDeadline(time.Now())
	text, _ := io.ReadAll(io.LimitReader(file, 4096))
	dir := resolve(filepath.Dir(path), strings.TrimPrefix(strings.TrimSpace(string(text)), prefix))
	if !isRepository(dir) {
		return ""
	}
	return dir
}

func resolve(from, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(from, path)
}
