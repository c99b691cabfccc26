package dirs

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sublet/internal/host/proc"

	"golang.org/x/sys/unix"
)

const (
	machineFile    = "machine.json"
	machineVersion = 1
)

// machine identifies the computer that a state folder belongs to. No one field is
// enough: a lab's disks are cloned with their machine id, a reinstall renews it, and
// a laptop's host name changes.
type machine struct {
	Version int    `json:"version"`
	Host    string `json:"host"`
	// ID, Boot and Adapters are hashes of the machine id, the boot id, and the addresses
	// of the built-in network adapters. Each is empty if there is none.
	ID       string   `json:"id,omitempty"`
	Boot     string   `json:"boot,omitempty"`
	Adapters []string `json:"adapters,omitempty"`
	// Local is set if the folder is on the machine's own disk.
	Local bool `json:"local"`
}

func thisMachine(dir string) machine {
	host, _ := os.Hostname()
	return machine{
		Version: machineVersion, Host: host, ID: machineID("/"), Boot: hashOfFile("/proc/sys/kernel/random/boot_id"),
		Adapters: builtInAdapters("/sys/class/net"), Local: isOnLocalDisk(dir),
	}
}

// is reports whether a stored machine is this one. In doubt it is not, because two
// machines in one folder can damage its databases, while one in two loses nothing.
func (m machine) is(stored machine) bool {
	sameID, sameHost := m.ID != "" && m.ID == stored.ID, m.Host == stored.Host
	switch {
	case len(m.Adapters) > 0 && len(stored.Adapters) > 0:
		return (sameID || sameHost) && slices.ContainsFunc(m.Adapters, func(a string) bool { return slices.Contains(stored.Adapters, a) })
	case m.Local && stored.Local:
		return sameID || sameHost
	default:
		return m.ID == stored.ID && sameHost
	}
}

// replaces reports whether a stored machine is gone, and this one has its disk or a
// copy of it. A local disk is mounted by one kernel at a time.
func (m machine) replaces(stored machine) bool {
	return m.Local && stored.Local && m.Boot != stored.Boot
}

func machineID(root string) string {
	return cmp.Or(hashOfFile(filepath.Join(root, "etc/machine-id")), hashOfFile(filepath.Join(root, "var/lib/dbus/machine-id")))
}

// hashOfFile returns "" for a file that is missing or blank. The hash is keyed because
// machine-id(5) asks that the id itself be kept off the network.
func hashOfFile(path string) string {
	word := proc.Value(path)
	if word == "" || word == "uninitialized" {
		return ""
	}
	hash := hmac.New(sha256.New, []byte(word))
	hash.Write([]byte("sublet"))
	return fmt.Sprintf("%.16x", hash.Sum(nil))
}

// builtInAdapters leaves out virtual interfaces, addresses that software has set, and
// USB adapters, which move between machines. It stands in for the board's serial
// number, which only root can read.
func builtInAdapters(class string) (hashes []string) {
	const permanent = "0"
	interfaces, _ := os.ReadDir(class)
	for _, entry := range interfaces {
		dir := filepath.Join(class, entry.Name())
		device, err := filepath.EvalSymlinks(filepath.Join(dir, "device"))
		if err != nil || strings.Contains(device, "/usb") || proc.Value(filepath.Join(dir, "addr_assign_type")) != permanent {
			continue
		}
		if address := filepath.Join(dir, "address"); strings.Trim(proc.Value(address), "0:") != "" {
			hashes = append(hashes, hashOfFile(address))
		}
	}
	return hashes
}

// isOnLocalDisk takes any file system that it does not know for a shared one. The
// folder need not exist yet.
func isOnLocalDisk(dir string) bool {
	const zfsMagic = 0x2fc12fc1
	var system unix.Statfs_t
	for unix.Statfs(dir, &system) == unix.ENOENT && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
	}
	return slices.Contains([]uint32{
		unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC,
		unix.BCACHEFS_SUPER_MAGIC, unix.TMPFS_MAGIC, zfsMagic,
	}, uint32(system.Type))
}
