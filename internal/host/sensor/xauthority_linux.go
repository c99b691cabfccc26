package sensor

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"os/user"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// The address families of an authority file that can mean this machine.
const (
	familyLocal = 256
	familyWild  = 65535
)

// cookies returns what may open a display, from wherever startx, GDM, SDDM and
// LightDM keep a user's authority file.
func (m machine) cookies(uid int, number string) [][]byte {
	runtime := m.runtimeDir(uid)
	files := append(entries(runtime, "xauth_*"), runtime+"/gdm/Xauthority")
	files = append(files, entries(runtime, ".mutter-Xwaylandauth.*")...)
	if account, err := user.LookupId(strconv.Itoa(uid)); err == nil {
		files = append(files, m.path(account.HomeDir+"/.Xauthority"))
	}
	files = append(files, entries(m.path("/tmp"), "xauth_*")...)
	files = slices.DeleteFunc(files, func(path string) bool { return ownerOf(path) != uid })
	if home := m.getenv("HOME"); home != "" {
		files = slices.Insert(files, 0, home+"/.Xauthority")
	}
	var cookies [][]byte
	for _, path := range slices.Insert(files, 0, m.getenv("XAUTHORITY")) {
		text, _ := readSmallFile(path)
		for _, cookie := range parseAuthority(text, number) {
			if !slices.ContainsFunc(cookies, func(other []byte) bool { return bytes.Equal(cookie, other) }) {
				cookies = append(cookies, cookie)
			}
		}
	}
	return cookies
}

// parseAuthority returns this machine's cookies for a display number. An entry
// is a family and four counted strings: address, number, scheme and secret.
// Cookies under other host names come last: a shared home holds many, and a
// machine may have been renamed since the login.
func parseAuthority(file []byte, number string) [][]byte {
	host, _ := os.Hostname()
	var own, others [][]byte
	for len(file) >= 2 {
		family := binary.BigEndian.Uint16(file)
		file = file[2:]
		var fields [4][]byte
		for i := range fields {
			if len(file) < 2 || len(file)-2 < int(binary.BigEndian.Uint16(file)) {
				return append(own, others...)
			}
			end := 2 + int(binary.BigEndian.Uint16(file))
			fields[i], file = file[2:end], file[end:]
		}
		address, display, scheme, secret := string(fields[0]), string(fields[1]), string(fields[2]), fields[3]
		switch {
		case scheme != magicCookieName || len(secret) != magicCookieSize || (display != "" && display != number):
		case family == familyWild || (family == familyLocal && address == host):
			own = append(own, secret)
		case family == familyLocal && len(others) < 4:
			others = append(others, secret)
		}
	}
	return append(own, others...)
}

// readSmallFile reads a file that another user may have planted, so it neither
// waits on a pipe nor reads without end.
func readSmallFile(path string) ([]byte, error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, err
	}
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), path)
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, 1<<20))
}
