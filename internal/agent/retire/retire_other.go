//go:build !linux

package retire

import (
	"context"
	"errors"
)

var errLinuxOnly = errors.New("retiring an agent is Linux only")

func retireOthers(context.Context, string, bool) ([]Outcome, error) {
	return nil, errLinuxOnly
}

func (*Outcome) endProcesses() error    { return errLinuxOnly }
func (*Outcome) endEngineKeeper() error { return errLinuxOnly }

func isForeign(string) bool { return true }
