package boinc

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"sublet/internal/host/proc"
)

const (
	defaultPort  = 31416
	passwordName = "gui_rpc_auth.cfg"
	systemConfig = "/etc/boinc-client"
)

var clientNames = []string{"boinc", "boinc_client"}

// home is where one client is to be found.
type home struct {
	// client has no PID if the client is not running, or cannot be seen.
	client       proc.Process
	dir, address string
	passwordFile string
	// guessed is set if neither the user nor the system named the folder.
	guessed bool
}

// locate picks the first known folder in which a client runs. Failing that it
// takes any running client, unless a folder was named.
func (e *Engine) locate(all proc.Table) home {
	named := cmp.Or(e.settings.DataDir, os.Getenv("BOINC_DATA_DIR"))
	trusted, candidates := []string{named}, []string{named}
	clients := slices.DeleteFunc(findClients(all), func(p proc.Process) bool {
		return named == "" && e.settings.Port != 0 && portOf(p) != e.settings.Port
	})
	if named == "" {
		trusted = systemDirs(systemConfig)
		here, _ := os.Getwd()
		candidates = append([]string{here}, trusted...)
		for _, client := range clients {
			candidates = append(candidates, workingDir(client.PID))
		}
	}
	client, dir := choose(clients, candidates)
	h := home{client: client, dir: dir, address: fmt.Sprintf("127.0.0.1:%d", cmp.Or(e.settings.Port, portOf(client))), passwordFile: e.settings.PasswordFile}
	if h.passwordFile == "" {
		h.passwordFile = filepath.Join(dir, passwordName)
		h.guessed = !slices.ContainsFunc(trusted, func(known string) bool { return known == dir || sameFile(known, dir) })
	}
	return h
}

func choose(clients proc.Table, dirs []string) (proc.Process, string) {
	for _, dir := range dirs {
		if i := slices.IndexFunc(clients, func(p proc.Process) bool { return runsIn(p.PID, dir) }); i >= 0 {
			return clients[i], dir
		}
	}
	for _, dir := range dirs {
		if _, err := os.Lstat(filepath.Join(dir, passwordName)); err == nil {
			return proc.Process{}, dir
		}
	}
	return proc.Process{}, dirs[0]
}

// systemDirs lists the folder that BOINC's own tools are pointed to, then
// Debian's and Fedora's, and last the one in which Debian keeps the password.
func systemDirs(config string) []string {
	var dirs []string
	text, _ := os.ReadFile(filepath.Join(config, "config.properties"))
	for line := range strings.Lines(string(text)) {
		if dir, ok := strings.CutPrefix(strings.TrimSpace(line), "data_dir="); ok {
			dirs = append(dirs, dir)
		}
	}
	return append(dirs, "/var/lib/boinc-client", "/var/lib/boinc", config)
}

// findClients leaves out the copies of itself that a client forks, and clients
// whose loopback is not this one. Each network namespace has its own files
// under /proc/PID/net, and unlike ns/net anyone may look at them.
func findClients(all proc.Table) proc.Table {
	named := all.Named(clientNames...)
	return slices.DeleteFunc(slices.Clone(named), func(p proc.Process) bool {
		_, forked := named.Find(p.Parent)
		return forked || !sameFile("/proc/self/net/dev", fmt.Sprintf("/proc/%d/net/dev", p.PID))
	})
}

func portOf(client proc.Process) uint16 {
	args := client.Args()
	for i := 1; i < len(args); i++ {
		if port, err := strconv.ParseUint(args[i], 10, 16); err == nil && strings.TrimLeft(args[i-1], "-") == "gui_rpc_port" {
			return uint16(port)
		}
	}
	return defaultPort
}

// workingDir is empty for another user's process, unless this one is root.
func workingDir(pid int) string {
	dir, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", pid))
	return dir
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// password returns the file's first line. Any user can start a program called
// boinc, so in a guessed folder no link may lead to a file elsewhere.
func (h home) password() (string, error) {
	open, name := os.OpenFile, h.passwordFile
	if h.guessed {
		root, err := os.OpenRoot(filepath.Dir(name))
		if err != nil {
			return "", err
		}
		defer root.Close()
		open, name = root.OpenFile, passwordName
	}
	file, err := open(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", fmt.Errorf("cannot read %s: %w", h.passwordFile, cmp.Or(errors.Unwrap(err), err))
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a plain file", h.passwordFile)
	}
	// The client reads no more than this either.
	line, err := bufio.NewReader(io.LimitReader(file, 255)).ReadString('\n')
	if err != nil && !errors.Is(err, io.EOF) {
		return "", err
	}
	return strings.TrimSpace(line), nil
}
