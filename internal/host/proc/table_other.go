//go:build !linux

package proc

import "errors"

// List needs /proc.
func List() (Table, error) {
	return nil, errors.New("reading the process table is Linux only")
}
