package lab

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"sublet/internal/host/proc"
	"sublet/internal/host/workingset"
	"sublet/internal/model/lease"
	"sublet/test/desk"
	"sublet/test/testenv"
)

// names returns the body of one half of a user's snapshot.
func (l *lab) names(u *user, half string) string {
	const header = 20
	file, err := os.ReadFile(l.snapshot(u) + "/" + half)
	l.Must(err)
	body, err := io.ReadAll(flate.NewReader(bytes.NewReader(file[header:])))
	l.Must(err)
	return string(body)
}

// watchOpens returns a test of whether an agent or its children have opened the file since.
// Other tests' agents are left out: one that is root's snapshots every person's open files.
func (l *lab) watchOpens(path string, agent *desk.Process) (opened func() bool) {
	fd, err := unix.FanotifyInit(unix.FAN_CLASS_NOTIF|unix.FAN_NONBLOCK|unix.FAN_CLOEXEC, unix.O_RDONLY|unix.O_CLOEXEC)
	l.Must(err)
	events := os.NewFile(uintptr(fd), "fanotify")
	l.Cleanup(func() { _ = events.Close() })
	l.Must(unix.FanotifyMark(fd, unix.FAN_MARK_ADD, unix.FAN_OPEN, unix.AT_FDCWD, path))
	var found atomic.Bool
	go func() {
		var event unix.FanotifyEventMetadata
		for binary.Read(events, binary.NativeEndian, &event) == nil {
			_ = unix.Close(int(event.Fd))
			ours := proc.Under(int(event.Pid), agent.Process.Pid)
			// A process that has ended may have been the agent's. One in another namespace has no id.
			if _, err := proc.Of(int(event.Pid)).Status(); ours || err != nil && event.Pid != 0 {
				found.Store(true)
			}
		}
	}()
	return found.Load
}

// logIn starts a process of the user's, which holds the files open.
func (u *user) logIn(files ...string) *desk.Process {
	cmd := u.command("sleep", "600")
	for _, path := range files {
		file, err := os.Open(path)
		u.lab.Must(err)
		defer file.Close()
		cmd.ExtraFiles = append(cmd.ExtraFiles, file)
	}
	return u.lab.Launch(cmd)
}

func TestAUsersFilesAreOpenedOnlyWithTheirRights(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	first, second, absent := l.newUser(), l.newUser(), l.newUser()
	const size, team = 4 << 20, 62000
	thesis, revoked := first.file(first.home+"/thesis", size), first.file(first.home+"/revoked", size)
	notes, private := second.file(l.Keep+"/notes", size), absent.file(l.Keep+"/private", size)
	shared := absent.file(l.Keep+"/teamwork", size)
	l.Must(os.Chown(shared, absent.id, team), os.Chmod(shared, 0o660))
	// The first user holds open a file that they may not open themself.
	first.logIn(thesis, revoked, private)
	member := second.command("sleep", "600")
	member.SysProcAttr.Credential.Groups = []uint32{team}
	l.Launch(member)

	l.Press()
	run := l.Start(desk.Run(desk.Stubborn, "--system", "--keep", l.Keep)...)
	privateOpened, notesOpened := l.watchOpens(private, run), l.watchOpens(notes, run)
	l.Await(lease.Present)
	for _, path := range []string{thesis, revoked, notes, shared} {
		// A machine that trims its cache may have dropped them by now.
		_, err := os.ReadFile(path)
		l.Must(err)
	}
	l.Leave()
	l.AwaitRunning()
	l.Expect(l.names(first, "files"), "thesis", "revoked")
	l.Expect(l.names(second, "files"), "notes", "teamwork")
	l.reject(l.names(second, "files"), "thesis")
	l.reject(l.names(first, "memory"), l.Dir)
	first.run(false, "ls", l.snapshot(first))
	if exists(l.snapshot(absent)) || exists(l.State+"/snapshots/0/files") {
		t.Error("there is a snapshot of files that no logged-in user has")
	}

	l.Must(workingset.Evict(thesis), workingset.Evict(notes), os.Chown(revoked, absent.id, absent.id))
	revokedOpened := l.watchOpens(revoked, run)
	first.sublet("back")
	testenv.Eventually(t, "both users' files to be restored", func() bool {
		one, _, _ := workingset.Resident(thesis)
		other, _, _ := workingset.Resident(notes)
		return one > size/2 && other > size/2
	})
	l.Await(lease.Ready)
	testenv.Eventually(t, "the watch to see a file that may be opened", notesOpened)
	if privateOpened() || revokedOpened() {
		t.Error("a file was opened that no logged-in user may open")
	}
	l.reject(second.sublet("status"), l.Dir)
}

func TestASnapshotGoesAtLogOut(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	stays, leaves, leavesUnseen, returns := l.newUser(), l.newUser(), l.newUser(), l.newUser()
	logins := map[*user]*desk.Process{}
	for _, u := range []*user{stays, leaves, leavesUnseen, returns} {
		logins[u] = u.logIn()
	}
	args := desk.Run(desk.Stubborn, "--system", "--snapshot-budget", "1m")
	agent := l.Start(args...)
	l.AwaitRunning()
	for u := range logins {
		l.Expect(l.names(u, "files"), "sleep")
	}
	logins[leaves].Kill()
	testenv.Eventually(t, "the snapshot to go", func() bool { return !exists(l.snapshot(leaves)) })

	agent.Kill()
	logins[leavesUnseen].Kill()
	logins[returns].Kill()
	returns.logIn()
	l.Press()
	agent = l.Start(args...)
	l.Await(lease.Present)
	if !exists(l.snapshot(stays)) || exists(l.snapshot(leavesUnseen)) || exists(l.snapshot(returns)) {
		t.Error("only the snapshot of the user who stayed should be left")
	}
	testenv.Eventually(t, "the restore", func() bool { return strings.Contains(agent.Printed(), "is in memory") })
}
