//go:build !linux

package keeper

import "errors"

var errLinuxOnly = errors.New("a keeper is Linux only")

func openDirectory(string) (directory, error) { return nil, errLinuxOnly }

func inheritListener(string) (listener, error) { return nil, errLinuxOnly }
