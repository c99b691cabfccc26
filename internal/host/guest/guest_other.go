//go:build !linux

package guest

import (
	"context"
	"errors"
	"syscall"

	"sublet/internal/host/self"
	"sublet/internal/model/health"
)

var errLinuxOnly = errors.New("running a guest is Linux only")

// Guest cannot be made on this system.
type Guest struct{}

// Tree cannot be made on this system.
type Tree struct{}

// Open fails on this system.
func Open(Spec) (*Guest, error) { return nil, errLinuxOnly }

// Adopt fails on this system.
func Adopt(string) (*Guest, error) { return nil, errLinuxOnly }

// NewTree fails on this system.
func NewTree(...int) (*Tree, error) { return nil, errLinuxOnly }

// ParseSignal fails on this system.
func ParseSignal(string) (syscall.Signal, error) { return 0, errLinuxOnly }

// Roles is empty on this system.
func Roles() []self.Role { return nil }

// Checks says that guests are Linux only.
func Checks() []health.Check {
	return []health.Check{health.Found("guest", health.Absent, "%v", errLinuxOnly)}
}

// PageOut fails on this system.
func PageOut(context.Context, []int, func(int) bool) (int64, error) { return 0, errLinuxOnly }

// GPUsHeld finds none on this system.
func GPUsHeld([]int) string { return "" }

// Descends is always false on this system.
func Descends(int, func(int) bool) bool { return false }

// SpareBytes is zero on this system.
func SpareBytes() int64 { return 0 }

func whyNoPageOut() string { return errLinuxOnly.Error() }

func (*Guest) Adopted() bool                          { return false }
func (*Guest) Command() []string                      { return nil }
func (*Guest) Run(Memory) error                       { return errLinuxOnly }
func (*Guest) Reclaim() error                         { return errLinuxOnly }
func (*Guest) Release(context.Context) (int64, error) { return 0, errLinuxOnly }
func (*Guest) Beat()                                  {}
func (*Guest) Stop(syscall.Signal)                    {}
func (*Guest) Signal(syscall.Signal) error            { return errLinuxOnly }
func (*Guest) Events() <-chan Event                   { return nil }
func (*Guest) Running() bool                          { return false }
func (*Guest) Owns(int) bool                          { return false }
func (*Guest) GPU() string                            { return "" }
func (*Guest) Close() error                           { return nil }

func (*Tree) Add(...int) error     { return errLinuxOnly }
func (*Tree) Stopped() bool        { return false }
func (*Tree) Freeze() error        { return errLinuxOnly }
func (*Tree) Thaw() error          { return errLinuxOnly }
func (*Tree) Kill() error          { return errLinuxOnly }
func (*Tree) PIDs() ([]int, error) { return nil, errLinuxOnly }
func (*Tree) Close()               {}
