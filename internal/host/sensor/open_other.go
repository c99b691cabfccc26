//go:build !linux

package sensor

import (
	"errors"
	"time"
)

// Open fails: the sensors need Linux.
func Open(Options) (*Set, error) {
	return nil, errors.New("sensing the owner's presence is Linux only")
}

func timeAsleep() time.Duration { return 0 }
