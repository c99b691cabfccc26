// Package lab tests the built program on a machine with several users.
package lab

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"sublet/internal/agent/control"
	"sublet/internal/model/lease"
	"sublet/test/desk"
	"sublet/test/testenv"
)

func TestMain(m *testing.M) { desk.MainIsolated(m) }

// lab is a desk that several users share. The desk's own commands are root's.
type lab struct {
	*desk.Desk
	sockets string
}

func newLab(tb testing.TB) *lab {
	desk.NeedIsolation(tb)
	l := &lab{Desk: desk.New(tb)}
	l.sockets = l.Dir + "/run"
	l.Env = append(l.Env, "SUBLET_SOCKET_DIR="+l.sockets)
	l.Must(os.Chmod(l.Dir, 0o755), os.Chmod(filepath.Dir(desk.Binary), 0o755))
	return l
}

// user needs no account, only a number that no other test has.
type user struct {
	lab  *lab
	id   int
	home string
	env  []string
}

var lastUser atomic.Int32

func (l *lab) newUser() *user { return l.user(61000 + int(lastUser.Add(1))) }

func (l *lab) user(id int) *user {
	u := &user{lab: l, id: id, home: l.Dir + "/home" + strconv.Itoa(id)}
	u.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + u.home, "TZ=UTC", "SUBLET_SOCKET_DIR=" + l.sockets}
	l.Must(os.Mkdir(u.home, 0o700), os.Chown(u.home, id, id))
	return u
}

func (u *user) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Env, cmd.Dir = u.env, u.home
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(u.id), Gid: uint32(u.id)}}
	return cmd
}

// run returns what a command printed, and fails the test if the outcome is not
// the one wanted.
func (u *user) run(succeeds bool, program string, args ...string) string {
	u.lab.Helper()
	output, err := u.command(program, args...).CombinedOutput()
	if (err == nil) != succeeds {
		u.lab.Fatalf("%s %v: %v\n%s", program, args, err, output)
	}
	return string(output)
}

func (u *user) sublet(args ...string) string {
	u.lab.Helper()
	return u.run(true, desk.Binary, args...)
}

func (u *user) status() (status control.Status) {
	u.lab.Helper()
	u.lab.Must(json.Unmarshal([]byte(u.sublet("status", "--json")), &status))
	return status
}

// act runs work on a thread that the kernel takes for the user's, and that ends
// with it.
func (u *user) act(work func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		if _, _, errno := unix.RawSyscall(unix.SYS_SETRESUID, 0, uintptr(u.id), 0); errno != 0 {
			u.lab.Error(errno)
			return
		}
		defer unix.RawSyscall(unix.SYS_SETRESUID, 0, 0, 0) //nolint:errcheck // The thread is not used again.
		work()
	}()
	<-done
}

// file makes a file that only the user can read.
func (u *user) file(path string, size int) string {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	u.lab.Must(err)
	_, err = file.Write(make([]byte, size))
	u.lab.Must(err, file.Chown(u.id, u.id), file.Sync(), file.Close())
	return path
}

// keyboard is a presence file of the user's, last touched two hours ago.
func (u *user) keyboard() (flag string, typed func(ago time.Duration)) {
	path := u.file(u.home+"/keyboard", 0)
	typed = func(ago time.Duration) {
		at := time.Now().Add(-ago)
		u.lab.Must(os.Chtimes(path, at, at))
	}
	typed(2 * time.Hour)
	return "--presence=file:" + path, typed
}

func (l *lab) look() control.Status {
	status, _ := control.Ask(l.State, control.Request{Verb: control.Query})
	return status
}

// stays checks that the state holds for longer than "away" takes to act.
func (l *lab) stays(phase lease.Phase) {
	l.Helper()
	for end := time.Now().Add(4 * time.Second); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
		if status := l.look(); status.State != phase {
			l.Fatalf("the state should stay %s, but: %+v", phase, status)
		}
	}
}

func (l *lab) awaitReason(part string) {
	l.Helper()
	testenv.Eventually(l, "a reason with: "+part, func() bool { return strings.Contains(l.look().Reason, part) })
}

func (l *lab) reject(text string, unwanted ...string) {
	l.Helper()
	for _, part := range unwanted {
		if strings.Contains(text, part) {
			l.Errorf("%q is in:\n%s", part, text)
		}
	}
}

func (l *lab) snapshot(u *user) string { return fmt.Sprintf("%s/snapshots/%d", l.State, u.id) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
