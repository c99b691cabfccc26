//go:build !linux

package peruser

import (
	"context"
	"errors"

	"sublet/internal/host/workingset"
)

func childMain([]string) int { return 1 }

func (Shelf) run(context.Context, errand, workingset.Options) (outcome, error) {
	return outcome{}, errors.New("snapshot and restore are Linux only")
}
