package space

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// The reserve is a twentieth of a file system, within these bounds, but at most a quarter.
	smallestReserve = 64 << 20
	largestReserve  = 1 << 30
	// Room is set aside only where less than asideBelow is free, and never more than
	// largestAside, which on tmpfs is memory.
	asideBelow   = 2 << 30
	largestAside = 16 << 20
	// A volume with less than quicklyFilled free could be full before the job is seen to
	// use it, unless it is smaller than tooSmall, and so no place to save.
	quicklyFilled = 256 << 20
	tooSmall      = 8 << 20
	// smallAside is for such a volume until the job uses it. Every job takes that much.
	smallAside = 2 << 20
	// manyFiles is the number of new files from which on a job is taken to make more than
	// are seen.
	manyFiles = 3
)

// volume is one file system, with what the job has taken of it.
type volume struct {
	mount
	total, free int64
	// folder is where the job last wrote. It is empty if the job is not taken to use the volume.
	folder string
	// aside is a file with no name. It keeps room for the owner even if the job takes all
	// the rest between two checks, and goes with this process.
	aside *os.File
	// asideBytes is its size, and asideLimit the most that it may have.
	asideBytes, asideLimit int64

	// sizes has the files that the job had open at the last survey, and seen those of this one.
	sizes, seen map[fileID]int64
	// The tally starts afresh whenever there is plenty of room.
	tally tally
}

// tally is what has happened since a volume last had plenty of room.
type tally struct {
	free int64
	// grown is the growth of the files that the job was seen to write, and written all
	// that it wrote anywhere.
	grown, written int64
	newFiles       int
}

func newVolume(m mount) *volume {
	v := &volume{mount: m, seen: map[fileID]int64{}}
	v.measure()
	if v.total >= tooSmall && v.free < quicklyFilled && unix.Access(m.point, unix.W_OK) == nil {
		v.folder, v.asideLimit = m.point, smallAside
		v.setAside()
	}
	v.tally.free = v.free
	return v
}

// reserve is the room that the job must leave.
func (v *volume) reserve() int64 {
	return min(max(v.total/20, smallestReserve), largestReserve, v.total/4)
}

// enough is the room in which a job that was stopped goes on.
func (v *volume) enough() int64 { return v.reserve() * 3 / 2 }

func (v *volume) plenty() bool { return v.free >= 2*v.reserve() }

// measure reports whether room is short and shrinking. What is set aside counts as used.
func (v *volume) measure() (shrinking bool) {
	before := v.free
	v.total, v.free = room(v.point)
	return v.free < before && !v.plenty()
}

func (v *volume) pause() time.Duration {
	if v.total == 0 {
		return longestPause
	}
	// On a volume that stays full, this keeps to the pace for one that has its reserve.
	pause := time.Duration(max(v.free, v.reserve()/4)/fastestWriter) * time.Millisecond
	if v.folder == "" {
		return max(pause, otherPause)
	}
	return max(pause, shortestPause)
}

// note counts the growth of a file that the job is writing.
func (v *volume) note(f file, jobBegan time.Time) {
	before, known := v.sizes[f.id]
	switch {
	case known:
	case f.born.After(jobBegan):
		v.tally.newFiles++
	default:
		before = f.bytes
	}
	v.tally.grown += f.bytes - before
	v.seen[f.id] = f.bytes
}

func (v *volume) endSurvey(written int64) {
	v.sizes, v.seen = v.seen, map[fileID]int64{}
	v.tally.written += written
	if v.plenty() {
		v.tally = tally{free: v.free}
	}
}

// taken returns the job's part of the room that has gone.
func (v *volume) taken() int64 {
	taken := v.tally.grown
	if v.tally.newFiles >= manyFiles {
		taken = max(taken, v.tally.written)
	}
	return min(taken, v.tally.free-v.free)
}

// filledByJob reports whether the reserve is broken into, and the job has had a real part
// in that. So on a disk that something else has filled, it may take half of what is left.
func (v *volume) filledByJob() bool {
	reserve := v.reserve()
	return v.free < reserve && v.taken() >= min(max(v.free, reserve/16), reserve/2)
}

func (v *volume) fullError() *FullError {
	v.measure()
	return &FullError{Path: v.point, FreeBytes: v.free, MissingBytes: max(v.enough()-v.free, 0)}
}

func (v *volume) setAside() {
	bytes := min(v.reserve()/4, v.asideLimit)
	if bytes <= v.asideBytes || v.free >= asideBelow || v.free < v.reserve()+bytes {
		return
	}
	if v.aside == nil {
		fd, err := unix.Open(v.folder, unix.O_TMPFILE|unix.O_WRONLY|unix.O_CLOEXEC, 0)
		if err != nil {
			return
		}
		v.aside = os.NewFile(uintptr(fd), v.folder)
	}
	v.asideBytes = bytes
	_ = unix.Fallocate(int(v.aside.Fd()), 0, 0, bytes)
	v.measure()
}

func (v *volume) release() {
	_ = v.aside.Close()
	v.aside, v.asideBytes = nil, 0
}
