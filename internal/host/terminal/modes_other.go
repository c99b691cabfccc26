//go:build !linux

package terminal

import "os"

type modes struct{}

func swapModes(*os.File, *modes) *modes { return nil }
