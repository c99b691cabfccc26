//go:build !linux

package control

import (
	"errors"
	"io/fs"
	"net"
	"os"
)

var errLinuxOnly = errors.New("the control socket is Linux only")

func peerUser(*net.UnixConn) (int, error) { return 0, errLinuxOnly }

func openFolder(string) (*os.File, error) { return nil, errLinuxOnly }

func setSocketMode(string, fs.FileMode) error { return errLinuxOnly }
