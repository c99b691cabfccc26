package guest

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"sublet/internal/host/proc"
)

// Tree is some processes and all that descend from them. A process that has
// once been seen in it stays in it, whoever its parent becomes. A Tree needs no
// keeper, and is not safe for concurrent use.
type Tree struct {
	// keeper, if not nil, is a subreaper whose children are all members.
	keeper *proc.Handle
	// members has parents before their children.
	members []*proc.Handle
	byPID   map[int]*proc.Handle
	// sessions holds those that a member made, so that all in them are members.
	sessions map[int]bool
	// others spares each scan from reading the rest of the machine. It holds
	// the inode of /proc/PID, which changes when an id is reused.
	others map[int]uint64
	// mark, if not zero, makes members of the processes of one user that have it.
	mark      uint64
	markedUID int
	// spare, if not nil, picks at each scan the members that are not signalled or listed.
	spare  func(members []int) map[int]bool
	spared map[int]bool
}

// NewTree returns the tree under the given processes, which the caller must be
// allowed to signal. It holds a descriptor for each member until Close.
func NewTree(pids ...int) (*Tree, error) {
	t := newTree(nil)
	for _, pid := range pids {
		if err := t.addRoot(pid); err != nil {
			t.Close()
			return nil, err
		}
	}
	return t, nil
}

func newTree(keeper *proc.Handle) *Tree {
	return &Tree{keeper: keeper, byPID: map[int]*proc.Handle{}, sessions: map[int]bool{}}
}

// Add makes more processes members. One that has just ended is no error.
func (t *Tree) Add(pids ...int) (err error) {
	for _, pid := range pids {
		if refused := t.addRoot(pid); !proc.Gone(refused) {
			err = errors.Join(err, refused)
		}
	}
	return err
}

func (t *Tree) addRoot(pid int) error {
	if t.byPID[pid] != nil {
		return nil
	}
	if pid == 1 || proc.Under(os.Getpid(), pid) {
		return fmt.Errorf("process %d: freezing it would freeze sublet too", pid)
	}
	p, err := proc.Open(pid)
	if err != nil {
		return fmt.Errorf("process %d: %w", pid, err)
	}
	t.add(p)
	return nil
}

// Stopped reports whether the first living member is stopped by a signal.
func (t *Tree) Stopped() bool {
	for _, p := range t.members {
		if !proc.Gone(p.Refresh()) && !p.Ended() {
			return p.State == 'T'
		}
	}
	return false
}

// treeUnder returns the tree of a keeper's descendants.
func treeUnder(keeper int) (*Tree, error) {
	p, err := proc.Open(keeper)
	if err != nil {
		return nil, fmt.Errorf("keeper %d: %w", keeper, err)
	}
	return newTree(p), nil
}

// PIDs returns the ids of the living members, parents first.
func (t *Tree) PIDs() ([]int, error) {
	_, err := t.scan()
	return t.living(), err
}

func (t *Tree) living() []int {
	var pids []int
	for _, p := range t.members {
		if !p.Ended() && !t.spared[p.PID] {
			pids = append(pids, p.PID)
		}
	}
	return pids
}

// Close forgets the processes, and leaves them as they are.
func (t *Tree) Close() {
	for _, p := range t.members {
		p.Close()
	}
	if t.keeper != nil {
		t.keeper.Close()
	}
	*t = *newTree(nil)
}

// signal sends sig to every member, through its process group where it can.
func (t *Tree) signal(sig syscall.Signal) error {
	_, err := t.scan()
	groups := map[int]bool{}
	for _, p := range t.members {
		// It may have changed its group since the scan.
		if t.spared[p.PID] || proc.Gone(p.Refresh()) || t.signalGroup(p, sig, groups) {
			continue
		}
		if refused := p.Signal(sig); refused != nil {
			err = fmt.Errorf("signal process %d: %w", p.PID, refused)
		}
	}
	return err
}

// signalGroup signals p's process group if that holds only members and is not
// in done, and reports whether the group has been signalled. Unlike a signal to
// a process, this also reaches a child that is being forked.
func (t *Tree) signalGroup(p *proc.Handle, sig syscall.Signal, done map[int]bool) bool {
	if p.Group > 1 && t.sessions[p.Session] && !done[p.Group] && len(t.spared) == 0 {
		done[p.Group] = unix.Kill(-p.Group, sig) == nil
	}
	return done[p.Group]
}

// scan brings the members and their status up to date. It reports whether the
// tree may have changed meanwhile, and so may have a member that was missed.
func (t *Tree) scan() (changed bool, err error) {
	listed, err := proc.Inodes()
	if err != nil {
		return true, fmt.Errorf("list /proc: %w", err)
	}
	changed = t.refresh()
	c := classifier{tree: t, listed: listed, others: make(map[int]uint64, len(listed))}
	for pid := range listed {
		c.classify(pid)
	}
	t.others, t.spared = c.others, nil
	if t.spare != nil {
		t.spared = t.spare(t.living())
	}
	return changed || c.changed, c.err
}

// refresh rereads the members, and reports whether it dropped any.
func (t *Tree) refresh() bool {
	if t.keeper != nil && proc.Gone(t.keeper.Refresh()) {
		t.keeper.Close()
		t.keeper = nil
	}
	before, sessions := len(t.members), map[int]bool{}
	t.members = slices.DeleteFunc(t.members, func(p *proc.Handle) bool {
		if proc.Gone(p.Refresh()) {
			p.Close()
			delete(t.byPID, p.PID)
			return true
		}
		if t.madeSession(p) {
			sessions[p.Session] = true
		}
		return false
	})
	t.sessions = sessions
	return len(t.members) != before
}

func (t *Tree) add(p *proc.Handle) {
	t.members = append(t.members, p)
	t.byPID[p.PID] = p
	if t.madeSession(p) {
		t.sessions[p.Session] = true
	}
}

// madeSession reports whether a member began the session that p is in.
func (t *Tree) madeSession(p *proc.Handle) bool {
	underKeeper := t.keeper != nil && p.Session != t.keeper.Session
	return p.Session > 1 && (underKeeper || p.Session == p.PID || t.sessions[p.Session])
}

func (t *Tree) includes(pid int, s proc.Status) bool {
	return t.byPID[s.Parent] != nil || t.sessions[s.Session] || t.keeper != nil && s.Parent == t.keeper.PID ||
		t.mark != 0 && s.RealUID == t.markedUID && pid != os.Getpid() && hasMark(pid, t.mark)
}

// classifier sorts the processes of one listing into members and others.
type classifier struct {
	tree           *Tree
	listed, others map[int]uint64
	changed        bool
	err            error
}

// classify sorts pid after its ancestors, and reports whether it could tell.
func (c *classifier) classify(pid int) bool {
	t, inode := c.tree, c.listed[pid]
	if _, known := c.others[pid]; known || pid == 0 || t.byPID[pid] != nil {
		return true
	}
	// Inode 1 stands for any that the kernel could not make.
	if inode > 1 && t.others[pid] == inode {
		c.others[pid] = inode
		return true
	}
	st, err := proc.Of(pid).Status()
	if errors.Is(err, os.ErrPermission) {
		c.others[pid] = inode
		return true
	}
	if err != nil {
		return c.missed(err)
	}
	if !c.classify(st.Parent) && !hiddenParent(pid, st.Parent) {
		return c.missed(nil)
	}
	if !t.includes(pid, st) {
		c.others[pid] = inode
		return true
	}
	return c.admit(pid)
}

// admit looks again through a handle, in case the id was reused meanwhile.
func (c *classifier) admit(pid int) bool {
	p, err := proc.Open(pid)
	if err != nil {
		return c.missed(err)
	}
	if !c.tree.includes(pid, p.Status) {
		p.Close()
		return c.missed(nil)
	}
	c.tree.add(p)
	c.changed = true
	return true
}

func (c *classifier) missed(err error) bool {
	c.changed = true
	if err != nil && !proc.Gone(err) {
		c.err = fmt.Errorf("read /proc: %w", err)
	}
	return false
}

// hiddenParent tells a parent that the hidepid mount option hides from one that
// has just exited, whose children have another parent by now.
func hiddenParent(pid, parent int) bool {
	again, err := proc.Of(pid).Status()
	return err == nil && again.Parent == parent && errors.Is(unix.Kill(parent, 0), unix.EPERM)
}
