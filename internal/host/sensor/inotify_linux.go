package sensor

import (
	"encoding/binary"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// inotify signals wake when something happens to a watched path. It only makes
// a poll come sooner, so where the kernel has no instance to spare it is inert.
type inotify struct {
	wake chan struct{}
	fd   int
	file *os.File

	mu    sync.Mutex
	fired map[int]time.Time
}

// newInotify ignores events about a folder's entries unless they are for the
// named one. The empty name lets all through.
func newInotify(f *feed, entry string) *inotify {
	n := &inotify{wake: make(chan struct{}, 1), fd: -1, fired: map[int]time.Time{}}
	if fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK); err == nil {
		n.fd, n.file = fd, os.NewFile(uintptr(fd), "inotify")
		go n.read(f, entry)
	}
	return n
}

// add watches a path, and returns the watch's number, or -1 if it cannot.
func (n *inotify) add(path string, mask uint32) int {
	watch, err := unix.InotifyAddWatch(n.fd, path, mask)
	if err != nil {
		return -1
	}
	return watch
}

func (n *inotify) remove(watch int) { _, _ = unix.InotifyRmWatch(n.fd, uint32(watch)) }

// take returns when each watch last reported a read, or an entry that came or
// went, since the previous call.
func (n *inotify) take() map[int]time.Time {
	n.mu.Lock()
	defer n.mu.Unlock()
	fired := n.fired
	n.fired = map[int]time.Time{}
	return fired
}

func (n *inotify) close() {
	if n.file != nil {
		_ = n.file.Close()
	}
}

func (n *inotify) read(f *feed, entry string) {
	buf := make([]byte, 16<<10)
	for {
		size, err := n.file.Read(buf)
		if err != nil {
			return
		}
		n.dispatch(buf[:size], entry)
		f.pause(period{50 * time.Millisecond, 5 * time.Millisecond}) // The kernel merges what repeats.
	}
}

// dispatch reads whole struct inotify_event records, as inotify(7) gives them.
func (n *inotify) dispatch(events []byte, entry string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for len(events) >= unix.SizeofInotifyEvent {
		watch := int(int32(binary.NativeEndian.Uint32(events)))
		mask := binary.NativeEndian.Uint32(events[4:])
		end := unix.SizeofInotifyEvent + int(binary.NativeEndian.Uint32(events[12:]))
		name := unix.ByteSliceToString(events[unix.SizeofInotifyEvent:end])
		events = events[end:]
		if mask&(unix.IN_ACCESS|unix.IN_CREATE|unix.IN_DELETE) != 0 {
			n.fired[watch] = time.Now()
		}
		if entry == "" || name == "" || name == entry {
			notify(n.wake)
		}
	}
}
