//go:build !linux

package peruser

import (
	"context"
	"errors"

	"sublet/internal/warm"
)

// ChildMain fails: it is Linux only.
func ChildMain() int { return 1 }

func (Shelf) run(context.Context, errand, warm.Options) (outcome, error) {
	return outcome{}, errors.New("snapshot and restore are Linux only")
}
