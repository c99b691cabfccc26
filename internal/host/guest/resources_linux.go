package guest

import (
	"os"
	"time"

	"sublet/internal/host/account"
	"sublet/internal/host/guest/locks"
	"sublet/internal/host/guest/output"
	"sublet/internal/host/guest/servers"
	"sublet/internal/host/guest/space"
)

// resources is what a keeper holds for a job from its start until its last process has gone.
type resources struct {
	// log is nil if the job writes to streams of the agent's.
	log     *output.Capturer
	sockets servers.Folder
	disk    *space.Guard
	tmpfs   *space.Tmpfs
	locks   locks.Watch
}

// uid returns the user that the job runs as.
func (s settings) uid() int {
	if s.User == "" {
		return os.Getuid()
	}
	return account.UID(s.User)
}

// open is for a job that is about to start.
func (r *resources) open(s settings) (err error) {
	if r.sockets, err = servers.NewFolder(s.uid()); err != nil {
		return err
	}
	return r.watch(s)
}

// resume is for a job that another keeper started.
func (r *resources) resume(left record) error {
	r.sockets = servers.Folder(left.Origin.Sockets)
	return r.watch(left.Settings)
}

func (r *resources) watch(s settings) (err error) {
	dir := string(s.Dir)
	if s.User != "" {
		// Root must not follow a path that the user chose.
		dir = "/"
	}
	r.disk, r.tmpfs = space.NewGuard(dir), space.NewTmpfs()
	if len(s.Log) == 0 {
		return nil
	}
	if r.log, err = output.Capture(string(s.Log), s.LogCap); err != nil || s.User == "" {
		return err
	}
	// Opening /dev/stdout takes the right to the pipe itself.
	return r.log.Stream.Chown(s.uid(), -1)
}

// close returns once all the job's output is in its log.
func (r *resources) close() {
	if r.log != nil {
		_ = r.log.Close()
	}
	if r.disk != nil {
		r.disk.Release()
	}
	r.sockets.Remove()
	*r = resources{}
}

// lockHolder is a job as package locks acts on it.
type lockHolder struct{ *freezer }

func (h lockHolder) PIDs() []int   { return h.list() }
func (h lockHolder) Freeze() error { return h.freeze() }
func (h lockHolder) Thaw() error   { return h.thaw() }

func (d *descendants) awaitLocks(justFrozen bool) (next time.Duration, kept string) {
	step := d.resources.locks.Poll
	if justFrozen {
		step = d.resources.locks.Begin
	}
	if step(lockHolder{&d.freezer}) {
		return locks.Pause, ""
	}
	return 0, d.resources.locks.Kept()
}

func (d *descendants) checkDisk() (time.Duration, error) { return d.resources.disk.Check(d.list) }

func (d *descendants) room() error { return d.resources.disk.Room() }

// freeze also gives the owner the room that was set aside on the disks.
func (d *descendants) freeze() error {
	defer d.resources.disk.Release()
	return d.freezer.freeze()
}

func (d *descendants) thaw() error {
	d.resources.locks.Cancel()
	d.resources.tmpfs.Resume()
	return d.freezer.thaw()
}
