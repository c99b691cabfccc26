package guest

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"os/user"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"sublet/internal/host/account"
	"sublet/internal/host/proc"
)

// inheritedLimits are the resource limits that a job takes from its submitter. Those on
// priorities are left out, since a job has the lowest.
var inheritedLimits = map[string]int{
	"as": unix.RLIMIT_AS, "core": unix.RLIMIT_CORE, "cpu": unix.RLIMIT_CPU, "data": unix.RLIMIT_DATA,
	"fsize": unix.RLIMIT_FSIZE, "memlock": unix.RLIMIT_MEMLOCK, "msgqueue": unix.RLIMIT_MSGQUEUE,
	"nofile": unix.RLIMIT_NOFILE, "nproc": unix.RLIMIT_NPROC, "sigpending": unix.RLIMIT_SIGPENDING,
	"stack": unix.RLIMIT_STACK,
}

// OwnLimits returns this process's limits, for a job that it submits.
func OwnLimits() *Limits {
	umask, err := strconv.ParseUint(strings.Join(proc.Of(unix.Getpid()).Field("status", "Umask"), ""), 8, 9)
	if err != nil {
		umask = 0o077
	}
	limits := &Limits{Umask: int(umask), Resources: map[string][2]uint64{}}
	for name, resource := range inheritedLimits {
		var limit unix.Rlimit
		if unix.Getrlimit(resource, &limit) == nil {
			limits.Resources[name] = [2]uint64{limit.Cur, limit.Max}
		}
	}
	// Go raises its own soft limit on open files to just below the hard one, and does not
	// tell what it was. The parent most likely still has that.
	var parents unix.Rlimit
	own := limits.Resources["nofile"]
	if own[0] == own[1]-1 && unix.Prlimit(unix.Getppid(), unix.RLIMIT_NOFILE, nil, &parents) == nil && parents.Max == own[1] {
		limits.Resources["nofile"] = [2]uint64{parents.Cur, parents.Max}
	}
	return limits
}

// apply gives this process the limits, as far as its own hard limits allow.
func (l *Limits) apply() {
	if l == nil {
		return
	}
	unix.Umask(l.Umask)
	for name, resource := range inheritedLimits {
		var own unix.Rlimit
		if wanted, ok := l.Resources[name]; ok && unix.Getrlimit(resource, &own) == nil {
			hard := min(wanted[1], own.Max)
			_ = unix.Setrlimit(resource, &unix.Rlimit{Cur: min(wanted[0], hard), Max: hard})
		}
	}
}

const (
	// overflowGroup is the only group of a user who has no account.
	overflowGroup = 65534
	// groupsTimeout bounds the wait for a directory service.
	groupsTimeout = 3 * time.Second
)

// credential returns the user and the groups that a job runs with, or nil for the
// keeper's own. It asks id(1), since a program without cgo reads only /etc/group.
func (s settings) credential() (*syscall.Credential, error) {
	if s.User == "" {
		return nil, nil
	}
	name := string(s.User)
	if local, err := user.LookupId(name); err == nil {
		name = local.Username
	}
	ctx, cancel := context.WithTimeout(context.Background(), groupsTimeout)
	defer cancel()
	out, err := exec.CommandContext(ctx, "id", "-G", "--", name).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); err != nil && (!ok || !exit.Exited()) {
		return nil, fmt.Errorf("find the groups of user %s: %w", name, err)
	}
	rights := &syscall.Credential{Uid: uint32(account.UID(s.User)), Gid: overflowGroup}
	for word := range strings.FieldsSeq(string(out)) {
		if group, err := strconv.ParseUint(word, 10, 32); err == nil {
			rights.Groups = append(rights.Groups, uint32(group))
		}
	}
	if len(rights.Groups) > 0 {
		rights.Gid = rights.Groups[0]
	}
	return rights, nil
}
