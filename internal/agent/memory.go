package agent

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"time"

	"sublet/internal/format/report"
	"sublet/internal/host/guest"
	"sublet/internal/host/guest/oomd"
	"sublet/internal/host/workingset"
	"sublet/internal/model/health"
	"sublet/internal/model/lease"
	"sublet/internal/model/policy"
)

const (
	// A system agent keeps a folder of snapshots, and any other agent one file.
	snapshotFile, snapshotFolder = "snapshot", "snapshots"

	// A home folder can be any size, and nobody asked for all of it. What the
	// owner named is worth more time.
	homeBudget  = 2 * time.Second
	namedBudget = time.Minute

	// assumedReadRate, in bytes a second, stands in until a restore has been
	// measured. It is that of a hard disk that has to seek.
	assumedReadRate = 30e6
	// sizeableRestore is the least that says anything about the disk's speed.
	sizeableRestore = 16 << 20
	// leadMargin allows for a restore being slower than the last.
	leadMargin = 2
	// noticeableKept is the least memory in a frozen guest that is worth a warning.
	noticeableKept = 64 << 20
)

// Scope returns what a snapshot covers: the owner's processes, and the cached
// files under keep, or else under the home folder. A budget of zero is chosen
// to suit.
func Scope(keep []string, budget time.Duration) workingset.Scope {
	scope := workingset.Scope{Owner: true, Keep: keep, Budget: namedBudget}
	if len(keep) == 0 {
		scope.Budget = homeBudget
		if home, err := os.UserHomeDir(); err == nil {
			scope.Keep = []string{home}
		}
	}
	if budget > 0 {
		scope.Budget = budget
	}
	return scope
}

func (a *agent) scope() workingset.Scope {
	scope := Scope(a.Keep, a.SnapshotBudget)
	scope.Owner, scope.Exclude = !a.Rehearsal, a.tenant.owns()
	return scope
}

// snapshot is one user's snapshot, or a shelf of them.
type snapshot interface {
	Summary() workingset.Summary
	Missing(context.Context) (bytes int64, err error)
	Restore(context.Context, workingset.Options) (workingset.Report, error)
}

// ownSnapshot is restored by the agent's own process.
type ownSnapshot struct{ *workingset.Snapshot }

func (s ownSnapshot) Restore(ctx context.Context, opts workingset.Options) (workingset.Report, error) {
	return workingset.Restore(ctx, s.Snapshot, opts)
}

func (a *agent) snapshotPath() string {
	if a.System {
		return filepath.Join(a.StateDir, snapshotFolder)
	}
	return filepath.Join(a.StateDir, snapshotFile)
}

// eraseSnapshots removes what names the owner's files.
func eraseSnapshots(stateDir string) error {
	return errors.Join(os.RemoveAll(filepath.Join(stateDir, snapshotFile)), os.RemoveAll(filepath.Join(stateDir, snapshotFolder)))
}

// takeSnapshot may be called from any goroutine, as may loadSnapshot.
func (a *agent) takeSnapshot(ctx context.Context, scope workingset.Scope) (snapshot, error) {
	if a.System {
		// With no --keep, each user has their own home folder, and not root's.
		scope.Keep = a.Keep
		return orNone(a.shelf().Take(ctx, scope))
	}
	defer debug.FreeOSMemory()
	taken, err := workingset.Take(ctx, scope)
	if err == nil {
		err = taken.Save(a.snapshotPath())
	}
	return orNone(ownSnapshot{taken}, err)
}

func (a *agent) loadSnapshot() (snapshot, error) {
	if a.System {
		return orNone(a.shelf().Load())
	}
	loaded, err := workingset.Load(a.snapshotPath())
	return orNone(ownSnapshot{loaded}, err)
}

// orNone makes the snapshot that comes with an error nil.
func orNone(s snapshot, err error) (snapshot, error) {
	if err != nil {
		return nil, err
	}
	return s, nil
}

// leadFor returns how early reclaim must start, with so many bytes to bring back.
func (a *agent) leadFor(missing int64) time.Duration {
	if a.Lead > 0 {
		return a.Lead
	}
	rate := a.memo.ReadRate
	if rate <= 0 {
		rate = assumedReadRate
	}
	needed := a.memo.Release + time.Duration(float64(missing)/rate*float64(time.Second))
	return min(max(lease.DisturbWindow, leadMargin*needed), policy.MaxLead)
}

// restoration is what one restore job did.
type restoration struct {
	snapshot snapshot
	release  time.Duration
	// kept says why the guest still has memory.
	kept   error
	report workingset.Report
	err    error
}

// restore takes the guest's memory away, and then brings the owner's back.
func (a *agent) restore() {
	if a.memo.LoanSince.IsZero() {
		// There was no guest, so nothing was displaced.
		a.step(lease.Restored{})
		return
	}
	ctx, cancel := context.WithCancel(a.life)
	a.loan.hurry, a.loan.snapshotAt = cancel, a.memo.LoanSince
	r, release := restoration{snapshot: a.loan.snapshot}, a.tenant.releaser()
	releaseImage := a.imageReleaser()
	a.background(func() func() {
		defer cancel()
		defer debug.FreeOSMemory()
		began := time.Now()
		r.kept = release(ctx)
		releaseImage(ctx)
		r.release = time.Since(began)
		if r.snapshot == nil {
			r.snapshot, r.err = a.loadSnapshot()
		}
		if r.err == nil {
			r.report, r.err = r.snapshot.Restore(ctx, workingset.Options{OwnerBack: a.loan.ownerBack.Load, Pause: new(oomd.Watch).MustPause})
		}
		return func() { a.restored(r) }
	})
}

func (a *agent) restored(r restoration) {
	a.loan.snapshot, a.loan.hurry = r.snapshot, nil
	a.memo.LoanSince = time.Time{}
	a.warnOfKept(r.kept)
	switch {
	case errors.Is(r.err, context.Canceled):
		a.say("Restoring was cut short.")
	case errors.Is(r.err, fs.ErrNotExist):
		// The last agent died before its first snapshot, and so lent nothing.
	case r.err != nil:
		a.warn(health.PartialRestore(r.err.Error()))
	default:
		a.say("%s of your programs and files is in memory; %s had to be read back, in %v.",
			report.Bytes(r.report.RestoredBytes), report.Bytes(r.report.ReadBytes), r.report.Duration.Round(time.Millisecond))
		a.hub.restore = r.report
		a.warnOfSkips(health.PartialRestore, r.report.Skipped)
		// A restore that gave way to the owner says nothing of the disk.
		if r.report.ReadBytes >= sizeableRestore && !a.loan.ownerBack.Load() {
			a.memo.ReadRate, a.memo.Release = float64(r.report.ReadBytes)/r.report.Duration.Seconds(), r.release
		}
	}
	if a.tenant.ended && !a.leaving {
		// The guest was an adopted one, and the agent goes on without.
		a.tenant.dismiss()
	}
	a.step(lease.Restored{})
}

// warnOfKept replaces the warning that a frozen guest has kept its memory, or
// withdraws it if that is little, or if the owner can do nothing about it.
func (a *agent) warnOfKept(released error) {
	var remedies []string
	kept, ok := errors.AsType[*guest.KeptError](released)
	if ok && kept.Bytes >= noticeableKept && !a.tenant.stopping {
		if kept.Remedy != "" {
			remedies = append(remedies, kept.Remedy)
		}
		if a.tenant.batch == nil {
			remedies = append(remedies, "A job that saves checkpoints can use --on-reclaim terminate instead.")
		}
	}
	if len(remedies) == 0 {
		a.withdraw(health.GuestKeptMemory(errors.ErrUnsupported, "").Code)
		return
	}
	a.warn(health.GuestKeptMemory(kept, strings.Join(remedies, " ")))
}

// warnOfSkips replaces the warning of this kind, or withdraws it if the owner
// can do nothing about what was skipped. It names no file.
func (a *agent) warnOfSkips(warning func(what string) health.Warning, skips []workingset.Skip) {
	var clauses []string
	for _, skip := range skips {
		if remedy := skip.Remedy(len(a.Keep) > 0); remedy != "" {
			clauses = append(clauses, skip.Reason+", so "+remedy)
		}
	}
	if len(clauses) == 0 {
		a.withdraw(warning("").Code)
		return
	}
	a.warn(warning(strings.Join(clauses, "; ")))
}
