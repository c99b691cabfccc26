package space

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/dustin/go-humanize"
)

const (
	// fastestWriter, in bytes a millisecond, sets the pace: a file system is looked at
	// before a job could have filled it.
	fastestWriter = 8 << 20
	// The pause between two checks is at least shortestPause for a file system that the
	// job is known to use, and otherPause for the rest.
	shortestPause = 2 * time.Millisecond
	otherPause    = 20 * time.Millisecond
	longestPause  = 200 * time.Millisecond
)

// FullError says that a job has to wait for room.
type FullError struct {
	// Path is where the file system is mounted.
	Path string
	// FreeBytes are left, and MissingBytes more would let the job go on.
	FreeBytes, MissingBytes int64
}

func (e *FullError) Error() string {
	size := func(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
	return fmt.Sprintf("it was filling the disk at %q, and is frozen so that the last %s stay free; it goes on once you make room for %s more",
		e.Path, size(e.FreeBytes), size(e.MissingBytes))
}

// Guard stops one job short of filling any local file system. It is not safe for
// concurrent use.
type Guard struct {
	began   time.Time
	mounts  []mount
	volumes map[string]*volume
	// surveyed is when the job's files were last looked at.
	surveyed        time.Time
	written, stored counter
	// full is the volume on which the job has been stopped.
	full *volume
}

// NewGuard is for a job that is about to start in a folder, which "" says is this process's.
func NewGuard(dir string) *Guard {
	if dir == "" {
		dir, _ = os.Getwd()
	}
	g := &Guard{began: time.Now().Add(-clockSlack), surveyed: time.Now(), volumes: map[string]*volume{}}
	g.findVolumes()
	g.use(dir, dir)
	return g
}

func (g *Guard) findVolumes() {
	g.mounts = mounts()
	for _, m := range g.mounts {
		if m.local && g.volumes[m.device] == nil {
			g.volumes[m.device] = newVolume(m)
		}
	}
}

// use returns the volume of a path, or nil, and sets room aside there through a folder.
func (g *Guard) use(path, folder string) *volume {
	v := g.volumes[mountOf(g.mounts, path).device]
	if v != nil {
		v.folder, v.asideLimit = folder, largestAside
		v.setAside()
	}
	return v
}

// Check is for a running job, and is due again after the time that it returns. A
// *FullError means that the job must be frozen at once, and then Release called.
func (g *Guard) Check(pids func() []int) (next time.Duration, err error) {
	next, due := longestPause, time.Since(g.surveyed) >= longestPause
	for _, v := range g.volumes {
		due = v.measure() || due
		next = min(next, v.pause())
	}
	if !due {
		return next, nil
	}
	g.survey(pids())
	for _, v := range g.volumes {
		if v.filledByJob() {
			g.full = v
			v.release()
			return next, v.fullError()
		}
	}
	return next, nil
}

// survey brings up to date what the job has taken of each volume.
func (g *Guard) survey(pids []int) {
	g.surveyed = time.Now()
	for _, f := range beingWritten(pids) {
		if v := g.use(f.path, filepath.Dir(f.path)); v != nil {
			v.note(f, g.began)
		}
	}
	written, stored := g.written.update(pids, written), g.stored.update(pids, stored)
	for _, v := range g.volumes {
		if v.tmpfs {
			v.endSurvey(written)
		} else {
			v.endSurvey(stored)
		}
	}
}

// Release gives back the room that was set aside. It is for after each freeze, and the end.
func (g *Guard) Release() {
	for _, v := range g.volumes {
		v.release()
	}
}

// Room is for before each thaw. It returns a *FullError if the job was stopped, and no
// room has been made since.
func (g *Guard) Room() error {
	if v := g.full; v != nil {
		v.measure()
		if v.total > 0 && v.free < v.enough() {
			return v.fullError()
		}
	}
	g.full = nil
	g.findVolumes()
	for _, v := range g.volumes {
		v.measure()
		v.setAside()
	}
	return nil
}
