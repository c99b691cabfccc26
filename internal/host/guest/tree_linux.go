package guest

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// Tree is some processes and all that descend from them. A process that has
// once been seen in it stays in it, whoever its parent becomes. A Tree needs no
// keeper, and is not safe for concurrent use.
type Tree struct {
	// keeper, if not nil, is a subreaper whose children are all members.
	keeper *process
	// members has parents before their children.
	members []*process
	byPID   map[int]*process
	// sessions holds those that a member made, so that all in them are members.
	sessions map[int]bool
	// outsiders spares each scan from reading the rest of the machine. It holds
	// the inode of /proc/PID, which changes when an id is reused.
	outsiders map[int]uint64
}

// NewTree returns the tree under the given processes, which the caller must be
// allowed to signal. It holds a descriptor for each member until Close.
func NewTree(pids ...int) (*Tree, error) {
	t := &Tree{byPID: map[int]*process{}, sessions: map[int]bool{}}
	for _, pid := range pids {
		if err := t.adopt(pid); err != nil {
			t.Close()
			return nil, err
		}
	}
	return t, nil
}

// Add makes more processes members. One that has just ended is no error.
func (t *Tree) Add(pids ...int) (err error) {
	for _, pid := range pids {
		if refused := t.adopt(pid); !gone(refused) {
			err = errors.Join(err, refused)
		}
	}
	return err
}

func (t *Tree) adopt(pid int) error {
	if t.byPID[pid] != nil {
		return nil
	}
	p, err := openOther(pid)
	if err != nil {
		return fmt.Errorf("process %d: %w", pid, err)
	}
	t.add(p)
	return nil
}

// Stopped reports whether the first living member is stopped by a signal.
func (t *Tree) Stopped() bool {
	for _, p := range t.members {
		if !gone(p.refresh()) && !p.ended() {
			return p.state == 'T'
		}
	}
	return false
}

func openOther(pid int) (*process, error) {
	if pid == 1 || descends(os.Getpid(), pid) {
		return nil, errors.New("freezing it would freeze sublet too")
	}
	return openProcess(pid)
}

// treeUnder returns the tree of a keeper's descendants.
func treeUnder(keeper int) (*Tree, error) {
	p, err := openProcess(keeper)
	if err != nil {
		return nil, fmt.Errorf("keeper %d: %w", keeper, err)
	}
	return &Tree{keeper: p, byPID: map[int]*process{}, sessions: map[int]bool{}}, nil
}

// descends reports whether pid is ancestor or one of its descendants.
func descends(pid, ancestor int) bool {
	return Descends(pid, func(other int) bool { return other == ancestor })
}

// Descends reports whether a process, or any of its ancestors, is a chosen one.
func Descends(pid int, chosen func(pid int) bool) bool {
	for pid > 0 && !chosen(pid) {
		s, err := statusOf(pid)
		if err != nil {
			return false
		}
		pid = s.parent
	}
	return pid > 0
}

// PIDs returns the ids of the living members, parents first.
func (t *Tree) PIDs() ([]int, error) {
	_, err := t.scan()
	return t.living(), err
}

func (t *Tree) living() []int {
	var pids []int
	for _, p := range t.members {
		if !p.ended() {
			pids = append(pids, p.pid)
		}
	}
	return pids
}

// Close forgets the processes, and leaves them as they are.
func (t *Tree) Close() {
	for _, p := range t.members {
		p.close()
	}
	if t.keeper != nil {
		t.keeper.close()
	}
	*t = Tree{byPID: map[int]*process{}, sessions: map[int]bool{}}
}

// signal sends sig to every member, through its process group where it can.
func (t *Tree) signal(sig syscall.Signal) error {
	_, err := t.scan()
	groups := map[int]bool{}
	for _, p := range t.members {
		// It may have changed its group since the scan.
		if gone(p.refresh()) || t.signalGroup(p, sig, groups) {
			continue
		}
		if refused := p.signal(sig); refused != nil {
			err = fmt.Errorf("signal process %d: %w", p.pid, refused)
		}
	}
	return err
}

// signalGroup signals p's process group if that holds only members and is not
// in done, and reports whether the group has been signalled. Unlike a signal to
// a process, this also reaches a child that is being forked.
func (t *Tree) signalGroup(p *process, sig syscall.Signal, done map[int]bool) bool {
	if p.group > 1 && t.sessions[p.session] && !done[p.group] {
		done[p.group] = unix.Kill(-p.group, sig) == nil
	}
	return done[p.group]
}

// scan brings the members and their status up to date. It reports whether the
// tree may have changed meanwhile, and so may have a member that was missed.
func (t *Tree) scan() (changed bool, err error) {
	listed, err := listProcesses()
	if err != nil {
		return true, fmt.Errorf("list /proc: %w", err)
	}
	changed = t.refresh()
	s := survey{tree: t, listed: listed, outsiders: make(map[int]uint64, len(listed))}
	for pid := range listed {
		s.place(pid)
	}
	t.outsiders = s.outsiders
	return changed || s.changed, s.err
}

// refresh rereads the members, and reports whether it dropped any.
func (t *Tree) refresh() bool {
	if t.keeper != nil && gone(t.keeper.refresh()) {
		t.keeper.close()
		t.keeper = nil
	}
	before, sessions := len(t.members), map[int]bool{}
	t.members = slices.DeleteFunc(t.members, func(p *process) bool {
		if gone(p.refresh()) {
			p.close()
			delete(t.byPID, p.pid)
			return true
		}
		if t.madeSession(p) {
			sessions[p.session] = true
		}
		return false
	})
	t.sessions = sessions
	return len(t.members) != before
}

func (t *Tree) add(p *process) {
	t.members = append(t.members, p)
	t.byPID[p.pid] = p
	if t.madeSession(p) {
		t.sessions[p.session] = true
	}
}

// madeSession reports whether a member began the session that p is in.
func (t *Tree) madeSession(p *process) bool {
	underKeeper := t.keeper != nil && p.session != t.keeper.session
	return p.session > 1 && (underKeeper || p.session == p.pid || t.sessions[p.session])
}

func (t *Tree) claims(s status) bool {
	return t.byPID[s.parent] != nil || t.sessions[s.session] || t.keeper != nil && s.parent == t.keeper.pid
}

// survey sorts the processes of one listing into members and outsiders.
type survey struct {
	tree              *Tree
	listed, outsiders map[int]uint64
	changed           bool
	err               error
}

// place sorts pid after its ancestors, and reports whether it could tell.
func (s *survey) place(pid int) bool {
	t, inode := s.tree, s.listed[pid]
	if _, known := s.outsiders[pid]; known || pid == 0 || t.byPID[pid] != nil {
		return true
	}
	// The kernel lists inode 1 when it could not make the real one.
	if inode > 1 && t.outsiders[pid] == inode {
		s.outsiders[pid] = inode
		return true
	}
	st, err := statusOf(pid)
	if errors.Is(err, os.ErrPermission) {
		s.outsiders[pid] = inode
		return true
	}
	if err != nil {
		return s.missed(err)
	}
	if !s.place(st.parent) && !hiddenParent(pid, st.parent) {
		return s.missed(nil)
	}
	if !t.claims(st) {
		s.outsiders[pid] = inode
		return true
	}
	return s.admit(pid)
}

// admit looks again through a handle, in case the id was reused meanwhile.
func (s *survey) admit(pid int) bool {
	p, err := openProcess(pid)
	if err != nil {
		return s.missed(err)
	}
	if !s.tree.claims(p.status) {
		p.close()
		return s.missed(nil)
	}
	s.tree.add(p)
	s.changed = true
	return true
}

func (s *survey) missed(err error) bool {
	s.changed = true
	if err != nil && !gone(err) {
		s.err = fmt.Errorf("read /proc: %w", err)
	}
	return false
}

// hiddenParent tells a parent that the hidepid mount option hides from one that
// has just exited, whose children have another parent by now.
func hiddenParent(pid, parent int) bool {
	again, err := statusOf(pid)
	return err == nil && again.parent == parent && errors.Is(unix.Kill(parent, 0), unix.EPERM)
}

// listProcesses returns the inode of each process's folder under /proc.
func listProcesses() (map[int]uint64, error) {
	dir, err := unix.Open("/proc", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(dir)
	// These are the offsets in struct linux_dirent64; see getdents(2).
	const lengthAt, nameAt = 16, 19
	listed := map[int]uint64{}
	var buf [16 << 10]byte
	for {
		n, err := unix.Getdents(dir, buf[:])
		if n <= 0 {
			return listed, err
		}
		for rest := buf[:n]; len(rest) > 0; rest = rest[binary.NativeEndian.Uint16(rest[lengthAt:]):] {
			name, _, _ := bytes.Cut(rest[nameAt:], []byte{0})
			if name[0] >= '1' && name[0] <= '9' {
				pid, _ := strconv.Atoi(string(name))
				listed[pid] = binary.NativeEndian.Uint64(rest)
			}
		}
	}
}
