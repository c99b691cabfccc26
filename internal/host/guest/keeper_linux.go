package guest

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strconv"
	"time"

	"sublet/internal/host/self"

	"golang.org/x/sys/unix"
)

// The keeper is started with its listening socket and its state folder open.
const (
	listenerFD = 3
	folderFD   = 4
)

// Roles lists the parts that this package has the program play.
func Roles() []self.Role {
	return []self.Role{
		{Name: keeperName, Main: keeperMain},
		{Name: launcherName, Main: func(args []string) int { return launcherMain(args[0], args[1:]) }},
	}
}

func keeperMain([]string) int {
	// The guest's parent-death signal follows the thread that forked it.
	runtime.LockOSThread()
	k, err := newKeeper()
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", keeperName, err)
		return 1
	}
	k.serve()
	return 0
}

// keeper owns a job on behalf of at most one agent at a time.
type keeper struct {
	job      job
	listener *net.UnixListener
	// socket is the inode of the listener's file in the state folder.
	socket uint64
	agent  *link
	// met is set once an agent has come, and forgotten once one has taken the
	// exit status.
	met, forgotten bool
	// ending says that the keeper began a stop which no agent has repeated.
	ending bool
	// told is the state that the agent was last sent.
	told  state
	watch watch

	arrivals chan *link
	requests chan delivery
	children chan os.Signal
	signals  chan os.Signal
}

// delivery is a request, or the end of the link that it would have come on.
type delivery struct {
	from *link
	request
	hungUp bool
}

func newKeeper() (*keeper, error) {
	runtime.GOMAXPROCS(2)
	debug.SetGCPercent(25)
	closeInherited()
	// With this name, a signal to everything called sublet spares the keeper.
	_ = writeControl("/proc/self/comm", "guest-keeper")
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, fmt.Errorf("become a subreaper: %w", err)
	}
	file := os.NewFile(listenerFD, socketName)
	defer file.Close()
	inherited, err := net.FileListener(file)
	listener, ok := inherited.(*net.UnixListener)
	if !ok {
		return nil, errors.Join(errors.New("only sublet itself can start a keeper"), err)
	}
	tree, err := treeUnder(os.Getpid())
	if err != nil {
		return nil, err
	}
	k := &keeper{
		job:      job{freezer: freezer{tree: tree}, phase: phaseIdle},
		listener: listener,
		socket:   socketInode(),
		watch:    watch{measured: make(chan int64, 1)},
		arrivals: make(chan *link),
		requests: make(chan delivery),
		children: make(chan os.Signal, 1),
		signals:  make(chan os.Signal, 4),
	}
	signal.Notify(k.children, unix.SIGCHLD)
	// These are caught, not ignored, so that the guest starts with the defaults.
	signal.Notify(k.signals, unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGQUIT)
	leaveUnit()
	return k, nil
}

// closeInherited closes what sublet's own parent left open. Go marks all its
// own descriptors close-on-exec, which tells them apart.
func closeInherited() {
	unix.CloseOnExec(folderFD)
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd > folderFD && err == nil && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(fd)
		}
	}
}

// socketInode returns 0 if the state folder has no socket.
func socketInode() uint64 {
	var st unix.Stat_t
	if unix.Fstatat(folderFD, socketName, &st, 0) != nil {
		return 0
	}
	return st.Ino
}

func (k *keeper) serve() {
	go k.accept()
	timer := time.NewTimer(0)
	for !k.done() {
		timer.Reset(time.Until(k.nextLook()))
		select {
		case l := <-k.arrivals:
			k.greet(l)
		case d := <-k.requests:
			k.receive(d)
		case <-k.children:
			k.job.reap()
		case sig := <-k.signals:
			if sig == unix.SIGTERM {
				k.end()
			}
		case used := <-k.watch.measured:
			k.judgeMemory(used)
		case <-timer.C:
			k.look()
		}
		k.tellChanges()
	}
	k.withdraw()
}

// done reports whether there is nobody to serve and nothing to keep.
func (k *keeper) done() bool { return k.met && k.agent == nil && k.nothingToKeep() }

func (k *keeper) nothingToKeep() bool {
	return k.job.phase == phaseIdle || k.job.phase == phaseEnded && (k.forgotten || k.job.stopped)
}

// withdraw removes the socket, unless a newer keeper's has taken its place.
func (k *keeper) withdraw() {
	if k.adoptable() {
		_ = unix.Unlinkat(folderFD, socketName, 0)
	}
	k.socket = 0
}

func (k *keeper) adoptable() bool { return k.socket != 0 && socketInode() == k.socket && !unmounted() }

// unmounted reports whether the state folder can be reached only through the
// keeper's descriptor. The link under /proc follows a folder that is renamed.
func unmounted() bool {
	path, err := os.Readlink("/proc/self/fd/" + strconv.Itoa(folderFD))
	return err == nil && errors.Is(unix.Access(path+"/"+socketName, unix.F_OK), unix.ENOENT)
}

// end stops the guest on the keeper's own account, and never cuts a grace short.
func (k *keeper) end() {
	if !k.job.stopped {
		k.ending = true
		_ = k.job.stop(unix.SIGTERM)
	}
}
