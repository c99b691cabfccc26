package agent

import (
	"context"
	"os"
	"time"

	"sublet/internal/host/hardware"
	"sublet/internal/host/imageload"
	"sublet/internal/host/proc"
	"sublet/internal/host/workingset"
)

// warmImage reads the image's file into memory, or as much as half of what is
// available. A file that cannot be read is found out by the next report.
func (a *agent) warmImage() {
	l, order, path := &a.images, a.images.order, a.images.path
	l.cached, l.began = path, time.Time{}
	a.start(&l.job, func(ctx context.Context) func() {
		_ = imageload.Warm(ctx, path, hardware.Read().MemoryAvailable/2)
		finished := ctx.Err() == nil
		return func() {
			if finished && order == l.order && a.lease.open {
				l.warm = true
				a.hub.reportSoon()
			}
		}
	})
}

// imageReleaser returns a function that waits for the loading to stop, and then drops
// the image from memory, so that it does not compete with what is restored. While the
// machine stays on offer, the image is left warm. Any goroutine may call the function.
func (a *agent) imageReleaser() func(context.Context) {
	// maxWait is for a load that is stuck in the kernel. The owner's memory matters more.
	const maxWait = time.Second
	job, path, onOffer := a.images.job, a.images.cached, a.lease.open
	return func(ctx context.Context) {
		if onOffer {
			return
		}
		if job.running() {
			select {
			case <-job.ended:
			case <-time.After(maxWait):
			case <-ctx.Done():
			}
		}
		if path != "" {
			_ = workingset.Evict(path)
		}
	}
}

// notOwners returns a test for the processes whose work is not the owner's: the
// guest's, and the site's load programs. Any goroutine may call it.
func (a *agent) notOwners() func(pid int) bool {
	isGuest := a.guest.owns()
	if a.images.store == nil {
		return isGuest
	}
	return func(pid int) bool { return isGuest != nil && isGuest(pid) || proc.StartedBy(pid, os.Getpid()) }
}
