package sensor

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"sublet/internal/host/account"
	"sublet/internal/model/timeline"
	"sublet/internal/model/user"
)

// clockSkew is how far ahead a file server's clock may be without remark.
const clockSkew = 2 * time.Second

// presenceFile is a site's own sensor: its modification time is the last input.
type presenceFile struct {
	path     string
	modified time.Time
}

func (p *presenceFile) watch(f *feed) error {
	events := newInotify(f, filepath.Base(p.path))
	defer events.close()
	return f.poll(events.wake, func() (period, error) {
		// The folder's watch sees the file replaced, and the file's own follows a
		// symbolic link. Both are renewed, as either may be a new one by now.
		events.add(filepath.Dir(p.path), unix.IN_CREATE|unix.IN_DELETE|unix.IN_MOVE)
		length := period{time.Second, 250 * time.Millisecond}
		if events.add(p.path, unix.IN_ATTRIB|unix.IN_MODIFY|unix.IN_MOVE_SELF) < 0 {
			length = inputPeriod
		}
		if err := p.look(f); err != nil {
			f.fail(err)
		} else {
			f.works("the modification time of %s", p.path)
		}
		return length, nil
	})
}

// look takes a time in the future as input at the moment when it first appears,
// and never at its face value, even once the clock has caught up with it.
func (p *presenceFile) look(f *feed) error {
	modified, who, err := modificationTime(p.path)
	if errors.Is(err, fs.ErrNotExist) {
		return broken("create it, and touch it at each input", "the presence file %s does not exist", p.path)
	} else if err != nil {
		return broken("check its path and permissions", "the presence file cannot be read: %v", err)
	}
	now := time.Now().Round(0)
	if !modified.Equal(p.modified) {
		p.modified = modified
		f.set.update(func() { f.stated, f.user = timeline.Earlier(modified, now), who })
	}
	if modified.Sub(now) > clockSkew {
		return broken("touch it, and check the clock of what writes it",
			"the presence file %s is dated in the future, %s", p.path, modified.Format(time.RFC3339))
	}
	return nil
}

// modificationTime also returns the file's owner, whose input that counts as. It
// opens the file, because that makes NFS ask its server.
func modificationTime(path string) (at time.Time, who user.ID, err error) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return at, Anyone, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return at, Anyone, err
	}
	if info.IsDir() {
		return at, Anyone, &fs.PathError{Op: "read", Path: path, Err: unix.EISDIR}
	}
	return info.ModTime(), account.OfUID(int(info.Sys().(*syscall.Stat_t).Uid)), nil
}
