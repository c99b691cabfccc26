package container

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"runtime"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// callTimeout bounds one of sublet's own requests.
	callTimeout = time.Minute
	// bodyLimit bounds a body that is read into memory.
	bodyLimit = 16 << 20
)

var (
	errNoDaemon = errors.New("no daemon listens")
	errNotFound = errors.New("the daemon has no such container")
)

// daemon is a socket that speaks Docker's Engine API, and the user to call it as.
type daemon struct {
	Socket string              `json:"socket"`
	User   *syscall.Credential `json:"user,omitempty"`
}

// state is a container's state in the Engine API. A paused container is also running.
type state struct {
	Running, Paused, Restarting bool
	Pid                         int
}

// details is the answer to an inspection.
type details struct {
	ID     string `json:"Id"`
	State  state
	Config struct{ Labels map[string]string }
}

func (d daemon) transport() *http.Transport {
	dial := func(ctx context.Context, _, _ string) (conn net.Conn, err error) {
		err = as(d.User, func() (err error) {
			conn, err = new(net.Dialer).DialContext(ctx, "unix", d.Socket)
			return err
		})
		if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ECONNREFUSED) {
			err = fmt.Errorf("%w at %s", errNoDaemon, d.Socket)
		}
		return conn, err
	}
	return &http.Transport{DialContext: dial, DisableKeepAlives: true, DisableCompression: true}
}

// call sends a body of JSON, and decodes the reply into answer unless that is nil.
func (d daemon) call(method, path string, body []byte, answer any) error {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, "http://docker"+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := d.transport().RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reply := json.NewDecoder(io.LimitReader(response.Body, bodyLimit))
	switch {
	case response.StatusCode == http.StatusNotFound:
		return errNotFound
	case response.StatusCode >= http.StatusBadRequest:
		var refusal struct{ Message string }
		_ = reply.Decode(&refusal)
		return fmt.Errorf("%s answered %d: %q", d.Socket, response.StatusCode, refusal.Message)
	case answer == nil:
		return nil
	}
	return reply.Decode(answer)
}

func (d daemon) inspect(name string) (found details, err error) {
	err = d.call("GET", "/containers/"+url.PathEscape(name)+"/json", nil, &found)
	return found, err
}

// checkPause refuses a daemon that cannot pause a container. Without root, a daemon has
// cgroups only through systemd.
func (d daemon) checkPause() error {
	var info struct {
		CgroupDriver    string
		SecurityOptions []string
	}
	if err := d.call("GET", "/info", nil, &info); err != nil {
		return err
	}
	if info.CgroupDriver == "none" || info.CgroupDriver != "systemd" && slices.Contains(info.SecurityOptions, "name=rootless") {
		return fmt.Errorf("the daemon at %s has no cgroups, so its containers cannot be frozen; "+
			"run it under systemd with cgroup v2, or use podman without a service", d.Socket)
	}
	return nil
}

// as does something with no more rights than a user has, on this thread alone. It sets
// the effective ids, since those are what the other end of a socket is told.
func as(user *syscall.Credential, do func() error) error {
	if user == nil || int(user.Uid) == os.Geteuid() {
		return do()
	}
	runtime.LockOSThread()
	uid, gid := os.Geteuid(), os.Getegid()
	own, err := unix.Getgroups()
	if err != nil {
		return err
	}
	defer func() {
		// A thread that cannot be put back stays locked, and ends with its goroutine.
		if errors.Join(setEffective(unix.SYS_SETRESUID, uid), setEffective(unix.SYS_SETRESGID, gid), unix.Setgroups(own)) == nil {
			runtime.UnlockOSThread()
		}
	}()
	groups := make([]int, len(user.Groups))
	for i, group := range user.Groups {
		groups[i] = int(group)
	}
	err = errors.Join(unix.Setgroups(groups), setEffective(unix.SYS_SETRESGID, int(user.Gid)), setEffective(unix.SYS_SETRESUID, int(user.Uid)))
	if err != nil {
		return fmt.Errorf("act as user %d: %w", user.Uid, err)
	}
	return do()
}

// setEffective goes round package syscall, which would change every thread.
func setEffective(call uintptr, id int) error {
	const unchanged = ^uintptr(0)
	if _, _, errno := unix.RawSyscall(call, unchanged, uintptr(id), unchanged); errno != 0 {
		return errno
	}
	return nil
}
