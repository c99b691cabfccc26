// Package guest starts, freezes, thaws and pages out the work that borrows the
// machine.
//
// Three processes take part. The agent holds a Guest. The keeper, which is the
// same binary in a session of its own, is the guest's parent and outlives the
// agent. The launcher lowers its own priority and becomes the guest's command.
package guest

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"
)

// DefaultGrace is the time between a signal and the kill, unless Spec says
// otherwise.
const DefaultGrace = 10 * time.Second

// Spec describes a guest. Its environment and working directory are those of
// the process that calls Open.
type Spec struct {
	// StateDir is a private folder for the keeper's socket and lock.
	StateDir  string
	Command   []string
	OnReclaim OnReclaim
	// Signal is what Terminate sends. Zero means SIGTERM.
	Signal syscall.Signal
	// Grace is the time between a signal and the kill. Zero means DefaultGrace.
	Grace time.Duration
	// A nil stream is the null device. The files must stay open until Close.
	Stdin, Stdout, Stderr *os.File
}

// OnReclaim is what happens to the guest when a lease ends.
type OnReclaim int

// Freeze keeps the guest's processes for the next lease. Terminate ends them,
// and the next lease starts the command again.
const (
	Freeze OnReclaim = iota
	Terminate
)

func (o OnReclaim) String() string {
	if o == Terminate {
		return "terminate"
	}
	return "freeze"
}

// Set parses a flag's value.
func (o *OnReclaim) Set(text string) error {
	switch text {
	case "freeze":
		*o = Freeze
	case "terminate":
		*o = Terminate
	default:
		return fmt.Errorf("%q is neither freeze nor terminate", text)
	}
	return nil
}

// Type names the value in a flag's help.
func (OnReclaim) Type() string { return "freeze|terminate" }

// EventKind says what happened to a guest.
type EventKind string

// The kinds of event. Nothing follows Lost but the Exited that Stop brings.
const (
	// Exited means that the guest has ended for good, and none of it is left.
	Exited EventKind = "exited"
	// Stalled means that the keeper froze the guest because the beats stopped.
	Stalled EventKind = "stalled"
	// OverMemory means that the keeper froze the guest at its memory limit.
	OverMemory EventKind = "over-memory"
	// Lost means that the keeper is gone. The guest has been frozen without it,
	// and stays so unless Stop ends it.
	Lost EventKind = "lost"
)

// Event is something that happened to a guest without the agent's asking.
type Event struct {
	Kind EventKind `json:"kind"`
	// Status is the exit status for Exited: 128+n for signal n.
	Status int `json:"status"`
	// Detail is a phrase for the owner, with no full stop. It is empty for an
	// ordinary exit.
	Detail string `json:"detail"`
}

var (
	// ErrNone means that no guest is left in the state folder.
	ErrNone = errors.New("no guest is left in the state folder")
	// ErrBusy means that another agent is attached to the guest.
	ErrBusy = errors.New("another sublet is running the guest")
	// ErrOtherCommand means that the state folder holds a different guest.
	ErrOtherCommand = errors.New("a guest with another command or working directory is still frozen")
	// ErrLost means that the keeper has died or does not answer.
	ErrLost = errors.New("the guest's keeper is gone")
)
