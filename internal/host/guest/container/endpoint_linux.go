package container

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const (
	dockerHost    = "DOCKER_HOST"
	dockerContext = "DOCKER_CONTEXT"
	podmanHost    = "CONTAINER_HOST"
	defaultDocker = "unix:///var/run/docker.sock"
	// fileLimit is how much of a script or a settings file is read.
	fileLimit = 1 << 20
)

func (j Job) getenv(name string) string {
	for _, entry := range slices.Backward(j.Env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// abs returns a path as the job would find it.
func (j Job) abs(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(j.Dir, path)
}

// read returns the beginning of a regular file, or nothing.
func (j Job) read(path string, limit int64) []byte {
	if info, err := os.Stat(j.abs(path)); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.OpenFile(j.abs(path), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, limit))
	return text
}

// daemons returns the sockets that the job's clients would call, by the variable that
// sends them elsewhere.
func (j Job) daemons() map[string]daemon {
	daemons := map[string]daemon{}
	for name, address := range map[string]string{dockerHost: j.dockerAddress(), podmanHost: j.getenv(podmanHost)} {
		socket, local := strings.CutPrefix(address, "unix://")
		if !local {
			continue
		}
		// A daemon that the user has named may only be late to start.
		if _, err := os.Stat(j.abs(socket)); err == nil || address != defaultDocker {
			daemons[name] = daemon{j.abs(socket), j.User}
		}
	}
	return daemons
}

// dockerAddress follows Docker's client: its host, or else its context.
func (j Job) dockerAddress() string {
	if address := j.getenv(dockerHost); address != "" {
		return address
	}
	var config struct{ CurrentContext string }
	j.readDocker("config.json", &config)
	return j.contextAddress(cmp.Or(j.getenv(dockerContext), config.CurrentContext))
}

// contextAddress returns nothing for a context that does not exist.
func (j Job) contextAddress(name string) string {
	if name == "" || name == "default" {
		return defaultDocker
	}
	var context struct {
		Endpoints map[string]struct{ Host string }
	}
	j.readDocker(fmt.Sprintf("contexts/meta/%x/meta.json", sha256.Sum256([]byte(name))), &context)
	return context.Endpoints["docker"].Host
}

func (j Job) readDocker(name string, into any) {
	folder := cmp.Or(j.getenv("DOCKER_CONFIG"), filepath.Join(j.getenv("HOME"), ".docker"))
	_ = json.Unmarshal(j.read(filepath.Join(folder, name), fileLimit), into)
}

// isLocal reports whether an address is plainly one on this machine. A container on
// another is no concern of this machine's owner.
func isLocal(address string) bool {
	if strings.HasPrefix(address, "unix://") {
		return true
	}
	if !strings.Contains(address, "://") {
		address = "tcp://" + address
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" {
		return false
	}
	host := parsed.Hostname()
	ip := net.ParseIP(host)
	return host == "" || host == "localhost" || ip.IsLoopback() || ip.IsUnspecified()
}
