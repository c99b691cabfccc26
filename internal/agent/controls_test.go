package agent

import (
	"context"
	"errors"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"sublet/internal/model/lease"
)

var (
	ctrlC     = Interrupt{Signal: syscall.SIGINT, Typed: true}
	terminate = Interrupt{Signal: syscall.SIGTERM}
)

func TestTheContextEndsARunsGuestAndThenRestores(t *testing.T) {
	inRig(t, func(r *rig) {
		r.lend()
		r.cancel(nil)
		// The guest has its grace period, and holds its memory meanwhile.
		r.pass(5 * time.Second)
		r.expect(lease.Restoring, "stop: terminated")
		r.endGuest(3)
		r.expect(lease.Restoring, "restore")
		r.pass(restoreTime)
		r.expectExit(3)

		r.press()
		r.startAgent()
		r.expect(lease.Present)
	})
}

func TestTheContextLeavesAnAdoptedGuestFrozen(t *testing.T) {
	inRig(t, func(r *rig) {
		r.left = 1
		r.launch()
		r.pass(threshold)
		r.expect(lease.Lent, "snapshot", "run")
		r.cancel(ctrlC)
		r.expect(lease.Restoring, "freeze", "release", "restore")
		r.pass(restoreTime)
		r.expectExit(0)
	})
}

func TestOnlyASecondKeypressKillsTheGuest(t *testing.T) {
	inRig(t, func(r *rig) {
		r.lend()
		r.cancel(ctrlC)
		r.expectCalls("stop: interrupt")
		r.expectNotice("Press Ctrl-C again")
		r.pass(oneKeypress - time.Millisecond)
		r.send(ctrlC)
		r.pass(time.Millisecond)
		r.send(terminate)
		r.expectCalls()
		r.send(ctrlC)
		r.expectCalls("stop: interrupt")
	})
}

func TestOnlyAKeypressCutsTheLastRestoreShort(t *testing.T) {
	inRig(t, func(r *rig) {
		r.lend()
		r.endGuest(4)
		r.cancel(terminate)
		r.pass(oneKeypress)
		r.expect(lease.Restoring, "restore")
		r.send(ctrlC)
		r.expectExit(4)
		r.expectNotice("Restoring was cut short.")
	})
}

func TestTheGuestIsFrozenBeforeTheAgentIsSuspended(t *testing.T) {
	inRig(t, func(r *rig) {
		r.lend()
		stopped, running := false, true
		r.send(Suspend{Stop: func() { stopped, running = true, fakeGuest{r}.Running() }})
		if !stopped || running {
			r.Errorf("stopped: %v, with the guest running: %v", stopped, running)
		}
		r.pass(restoreTime)
		r.expect(lease.Lent, "freeze", "release", "restore", "run")
	})
}

func TestAForwardedSignalChangesNoLease(t *testing.T) {
	inRig(t, func(r *rig) {
		r.lend()
		r.send(Forward{syscall.SIGALRM})
		r.expect(lease.Lent, "signal: alarm clock")
	})
}

func TestTheFirstSignalToEndCancelsAndTheOthersAreControls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancelCause(t.Context())
		caught, controls := make(chan os.Signal, 3), make(chan Control)
		caught <- syscall.SIGALRM
		caught <- syscall.SIGTERM
		caught <- syscall.SIGINT
		close(caught)
		go relaySignals(ctx, caught, cancel, controls)
		synctest.Wait()
		if early, first := ctx.Err(), <-controls; early != nil || first != (Forward{syscall.SIGALRM}) {
			t.Errorf("the first control is %v, and the context gave %v", first, early)
		}
		if second := <-controls; second != ctrlC || !errors.Is(context.Cause(ctx), terminate) {
			t.Errorf("the second control is %v, and the cause %v", second, context.Cause(ctx))
		}
	})
}

func TestTheEndOfATerminalsScopeCountsAsItsClosing(t *testing.T) {
	for gap, want := range map[time.Duration]bool{0: true, hangUpWait / 2: true, 2 * hangUpWait: false} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancelCause(t.Context())
			caught, controls := make(chan os.Signal, 2), make(chan Control)
			go relaySignals(ctx, caught, cancel, controls)
			caught <- syscall.SIGTERM
			time.Sleep(gap)
			caught <- syscall.SIGHUP
			close(caught)
			if <-controls; hungUp(ctx) != want {
				t.Errorf("with SIGHUP after %v, the cause is %v", gap, context.Cause(ctx))
			}
		})
	}
}

func TestAClosedTerminalLeavesARunsJobFrozenForTheNextAgent(t *testing.T) {
	inRig(t, func(r *rig) {
		r.lend()
		r.cancel(Interrupt{Signal: syscall.SIGHUP})
		r.expect(lease.Restoring, "freeze", "release", "restore")
		r.send(terminate)
		r.pass(restoreTime)
		r.expectCalls()
		r.expectExit(0)
	})
}
