package agent

import (
	"context"
	"os"
	"syscall"

	"sublet/internal/host/signals"
)

// WithSignals takes over the process's signals for good. The first that asks it to end
// cancels the context returned. The others come in order, for Options.Controls.
func WithSignals(parent context.Context) (context.Context, <-chan Control) {
	ctx, cancel := context.WithCancelCause(parent)
	controls := make(chan Control)
	go relaySignals(ctx, signals.Catch(), cancel, controls)
	return ctx, controls
}

func relaySignals(ctx context.Context, caught <-chan os.Signal, cancel context.CancelCauseFunc, controls chan<- Control) {
	for signal := range caught {
		number, _ := signal.(syscall.Signal)
		kind := signals.KindOf(signal)
		interrupt := Interrupt{number, kind == signals.Keyboard}
		switch {
		case kind == signals.Suspend:
			controls <- Suspend{signals.StopSelf}
		case kind == signals.Other:
			controls <- Forward{number}
		case ctx.Err() == nil:
			cancel(interrupt)
		default:
			controls <- interrupt
		}
	}
}
