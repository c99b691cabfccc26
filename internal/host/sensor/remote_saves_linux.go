package sensor

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"sublet/internal/model/user"

	"golang.org/x/sys/unix"
)

// historyWatches bounds the watches on one history, since VS Code needs the
// user's allowance itself.
const historyWatches = 256

// saves sees a file being saved in VS Code, whose server then adds a copy to its
// local history. The history has a folder for each file.
type saves struct {
	events    *inotify
	histories map[string]*history
}

type history struct {
	user     user.ID
	modified time.Time
	watches  []int
}

// track finds each server's history beside the log that it holds open, which is
// logs/TIME/remoteagent.log.
func (s *saves) track(holders map[string]program) {
	histories := map[string]*history{}
	for file, p := range holders {
		if filepath.Base(file) != "remoteagent.log" {
			continue
		}
		dir := filepath.Join(file, "../../../User/History")
		info, err := os.Stat(dir)
		if err != nil {
			continue
		}
		if histories[dir] = s.histories[dir]; histories[dir] == nil || !histories[dir].modified.Equal(info.ModTime()) {
			histories[dir] = &history{p.user, info.ModTime(), s.watch(dir)}
		}
	}
	for dir, old := range s.histories {
		for _, watch := range old.watches {
			if current := histories[dir]; current != old && (current == nil || !slices.Contains(current.watches, watch)) {
				s.events.remove(watch)
			}
		}
	}
	s.histories = histories
}

// watch covers a history, and the folders of the files that were saved last.
func (s *saves) watch(dir string) []int {
	modified := map[string]time.Time{}
	for _, folder := range entries(dir, "*") {
		if info, err := os.Lstat(folder); err == nil {
			modified[folder] = info.ModTime()
		}
	}
	folders := slices.SortedFunc(maps.Keys(modified), func(a, b string) int { return modified[b].Compare(modified[a]) })
	var watches []int
	for _, folder := range append(folders[:min(len(folders), historyWatches)], dir) {
		watches = append(watches, s.events.add(folder, unix.IN_CREATE|unix.IN_ONLYDIR|unix.IN_DONT_FOLLOW))
	}
	return watches
}

func (s *saves) look(f *feed) {
	for watch, at := range s.events.take() {
		for _, h := range s.histories {
			if slices.Contains(h.watches, watch) {
				f.sawUser(h.user, at)
			}
		}
	}
}
