package retire

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"sublet/internal/agent/store"
	"sublet/internal/host/dirs"
)

// childPatience is more than a child's own waits add up to.
const childPatience = 3*exitPatience + 2*engineTimeout

// place is a state folder, with the user as whom it is retired.
type place struct {
	dir      string
	uid, gid uint32
}

// retireOthers retires, all at once, the state folders besides own that this program
// file is in use for, and the default folders of local users that have a note of an
// engine. Each is done by a `sublet retire` with its user's rights.
func retireOthers(ctx context.Context, own string, keepClosed bool) ([]Outcome, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	places, err := placesInUse(program, own)
	places = append(places, placesAtHome()...)
	slices.SortFunc(places, func(a, b place) int { return cmp.Or(strings.Compare(a.dir, b.dir), cmp.Compare(a.uid, b.uid)) })
	places = slices.CompactFunc(places, func(a, b place) bool { return a.dir == b.dir && a.uid == b.uid })
	places = slices.DeleteFunc(places, func(p place) bool { return p.dir == own })
	outcomes := make([]Outcome, len(places))
	var children sync.WaitGroup
	for i, p := range places {
		children.Go(func() { outcomes[i] = p.retire(ctx, program, keepClosed) })
	}
	children.Wait()
	return outcomes, err
}

// placesInUse leaves out a sublet that was installed elsewhere, or is in a container.
func placesInUse(program, own string) (places []place, err error) {
	all, err := findHolders()
	ourSpace, _ := os.Readlink("/proc/self/ns/pid")
	for _, h := range all {
		theirs, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", h.pid))
		theirSpace, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/pid", h.pid))
		// After an upgrade, what still runs the old file shows it as deleted.
		if strings.TrimSuffix(theirs, " (deleted)") != program || theirSpace != ourSpace || h.holds(own) {
			continue
		}
		// A system agent locks the folder of its socket too.
		if p, err := h.place(); err == nil && (p.uid != 0 || h.role != agent || store.Exists(h.dir)) {
			places = append(places, p)
		}
	}
	return places, err
}

func (h holder) place() (place, error) {
	const effective = 1
	process, err := procfs.NewProc(h.pid)
	if err != nil {
		return place{}, err
	}
	status, err := process.NewStatus()
	return place{h.dir, uint32(status.UIDs[effective]), uint32(status.GIDs[effective])}, err
}

// placesAtHome finds the engines of users whose agents are not running.
func placesAtHome() (places []place) {
	const uid, gid, home = 2, 3, 5
	accounts, _ := os.ReadFile("/etc/passwd")
	for line := range strings.Lines(string(accounts)) {
		fields := strings.Split(line, ":")
		if len(fields) <= home {
			continue
		}
		// A home that machines share has a folder for each.
		dir, err := dirs.FindStateDir(filepath.Join(fields[home], ".local/state/sublet"))
		if err != nil {
			continue
		}
		p := place{dir: dir}
		_, err = fmt.Sscan(fields[uid]+" "+fields[gid], &p.uid, &p.gid)
		if notes, _ := os.ReadDir(filepath.Join(p.dir, notesFolder)); err == nil && len(notes) > 0 {
			places = append(places, p)
		}
	}
	return places
}

// retire keeps the child, which may run its user's hooks, away from root's terminal
// and environment.
func (p place) retire(ctx context.Context, program string, keepClosed bool) Outcome {
	args := []string{"retire", "--json", "--config", os.DevNull, "--state-dir", p.dir, "--keep-closed=" + strconv.FormatBool(keepClosed)}
	ctx, cancel := context.WithTimeout(ctx, childPatience)
	defer cancel()
	child := exec.CommandContext(ctx, program, args...)
	rights := &syscall.Credential{Uid: p.uid, Gid: p.gid}
	child.Dir, child.Env, child.WaitDelay = "/", []string{"PATH=/usr/local/bin:/usr/bin:/bin"}, time.Second
	child.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: rights}
	if account, err := user.LookupId(fmt.Sprint(p.uid)); err == nil {
		child.Env, rights.Groups = append(child.Env, "HOME="+account.HomeDir), groupsOf(account)
	}
	output, err := child.Output()
	var answer Report
	if json.Unmarshal(output, &answer) != nil || len(answer.Folders) != 1 {
		return Outcome{StateDir: p.dir, Undone: []string{}, Error: fmt.Sprintf("cannot retire it as user %d: %v", p.uid, cmp.Or(err, errors.New("it gave no answer")))}
	}
	return answer.Folders[0]
}

func groupsOf(account *user.User) (groups []uint32) {
	ids, _ := account.GroupIds()
	for _, id := range ids {
		if group, err := strconv.ParseUint(id, 10, 32); err == nil {
			groups = append(groups, uint32(group))
		}
	}
	return groups
}
