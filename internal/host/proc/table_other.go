//go:build !linux

package proc

import "errors"

var errLinuxOnly = errors.New("reading the process table is Linux only")

// List fails on this system.
func List() (Table, error) { return nil, errLinuxOnly }

// Status fails on this system.
func (Dir) Status() (Status, error) { return Status{}, errLinuxOnly }
