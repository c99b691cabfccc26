// Package gpu finds a machine's graphics cards, gives them to jobs, and tells who uses
// them. It reads sysfs and the kernel's DRM client usage stats, and asks nvidia-smi about
// NVIDIA's own driver, which has neither.
package gpu

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"sublet/internal/host/proc"
)

// vendor is a PCI vendor id, as sysfs spells it.
type vendor string

const (
	nvidia vendor = "0x10de"
	amd    vendor = "0x1002"
	intel  vendor = "0x8086"
	// other is a card that no variable can choose or hide.
	other vendor = ""
)

// Card is one GPU.
type Card struct {
	// ID is its PCI address, or the kernel's name for a card on another bus.
	ID string

	vendor vendor
	// index and uuid are what the vendor's runtime calls it. The uuid may be empty.
	index int
	uuid  string
	// dir is its folder in sysfs, and nodes are its device files.
	dir   string
	nodes []string
	// integrated is set if it has no memory of its own to speak of.
	integrated bool
}

// Cards is some cards, in order of ID.
type Cards []Card

// IDs returns those of the cards.
func (all Cards) IDs() (ids []string) {
	for _, c := range all {
		ids = append(ids, c.ID)
	}
	return ids
}

func (all Cards) where(keep func(Card) bool) Cards {
	return slices.DeleteFunc(slices.Clone(all), func(c Card) bool { return !keep(c) })
}

func (all Cards) of(v vendor) Cards { return all.where(func(c Card) bool { return c.vendor == v }) }

// asleep reports whether the card is powered down. Asking its driver anything would wake it.
func (c Card) asleep() bool {
	return strings.HasPrefix(c.value("power/runtime_status"), "suspend")
}

func (c Card) value(name string) string { return proc.Value(filepath.Join(c.dir, name)) }

// machine is where the package looks. Tests move its root, and replace nvidia-smi.
type machine struct {
	root string
	smi  smi
	// described keeps what NVIDIA's driver said of each card, since asking may wake it.
	described sync.Map
	// unlisted are the cards that only nvidia-smi knows of.
	unlisted     Cards
	unlistedOnce sync.Once
}

var system = newMachine("/")

func newMachine(root string) *machine {
	return &machine{root: root, smi: smi{program: "nvidia-smi", timeout: smiTimeout}}
}

func (m *machine) glob(pattern string) []string {
	found, _ := filepath.Glob(filepath.Join(m.root, pattern))
	return found
}

func (m *machine) processes() proc.Root { return proc.Root(filepath.Join(m.root, "proc")) }

// Find returns the cards that a job can be given. Integrated graphics count only on a
// machine that has no other. The first call may wake a card, or wait for nvidia-smi.
func Find() Cards { return system.find() }

func (m *machine) find() Cards {
	all := m.cards()
	if discrete := all.where(func(c Card) bool { return !c.integrated }); len(discrete) > 0 {
		return discrete
	}
	return all
}

func (m *machine) cards() Cards {
	all := m.nvidiaCards()
	// A server's bare display adapter has no render node.
	for _, node := range m.glob("sys/class/drm/renderD*") {
		dir, err := filepath.EvalSymlinks(filepath.Join(node, "device"))
		if err != nil || driverOf(dir) == "nvidia" {
			continue
		}
		all = append(all, drmCard(dir))
	}
	slices.SortFunc(all, func(a, b Card) int { return cmp.Compare(a.ID, b.ID) })
	m.number(all)
	return all
}

func driverOf(dir string) string {
	target, _ := os.Readlink(filepath.Join(dir, "driver"))
	return filepath.Base(target)
}

func drmNodes(dir string) (nodes []string) {
	entries, _ := os.ReadDir(filepath.Join(dir, "drm"))
	for _, entry := range entries {
		nodes = append(nodes, "/dev/dri/"+entry.Name())
	}
	return nodes
}

func drmCard(dir string) Card {
	// An AMD processor's graphics has a little of the machine's memory set aside for it.
	const mostSetAside = 2 << 30
	c := Card{ID: filepath.Base(dir), dir: dir, nodes: drmNodes(dir)}
	switch driverOf(dir) {
	case "amdgpu":
		c.vendor, c.integrated = amd, proc.Number(c.value("mem_info_vram_total")) <= mostSetAside
	case "i915", "xe":
		c.vendor, c.integrated = intel, strings.HasPrefix(c.ID, "0000:00:")
	default:
		c.vendor, c.integrated = other, vendor(c.value("vendor")) != nvidia
	}
	return c
}

func (m *machine) nvidiaCards() (cards Cards) {
	for _, folder := range m.glob("proc/driver/nvidia/gpus/*") {
		text, known := m.described.Load(folder)
		if !known {
			text = proc.Value(filepath.Join(folder, "information"))
			m.described.Store(folder, text)
		}
		id, said := filepath.Base(folder), fields(text.(string))
		dir := filepath.Join(m.root, "sys/bus/pci/devices", id)
		node := "/dev/nvidia" + said["Device Minor"]
		// A container is shown every card, and given the nodes of some. With no nodes at
		// all, the first program to need them will make them.
		if len(m.glob(node)) > 0 || len(m.glob("dev/nvidia[0-9]*")) == 0 {
			cards = append(cards, Card{ID: id, vendor: nvidia, uuid: said["GPU UUID"], dir: dir, nodes: append(drmNodes(dir), node)})
		}
	}
	if len(cards) > 0 {
		return cards
	}
	m.unlistedOnce.Do(func() {
		// WSL hides the bus. Where a card is on it, nvidia-smi would load a driver that the owner had not.
		isNVIDIA := func(path string) bool { return vendor(proc.Value(path)) == nvidia }
		if !slices.ContainsFunc(m.glob("sys/bus/pci/devices/*/vendor"), isNVIDIA) {
			m.unlisted = m.smi.cards(context.Background(), m.root)
		}
	})
	return slices.Clone(m.unlisted)
}

// number gives each card the index that its runtime does. CUDA can be told to count in
// the order of the bus, Level Zero counts so with integrated graphics last, and ROCm
// counts the nodes of its kernel driver.
func (m *machine) number(all Cards) {
	counted := map[vendor]int{}
	for _, integrated := range []bool{false, true} {
		for i, c := range all {
			if c.integrated == integrated {
				all[i].index = counted[c.vendor]
				counted[c.vendor]++
			}
		}
	}
	for index, node := range m.computeNodes() {
		if i := slices.IndexFunc(all, func(c Card) bool { return slices.Contains(c.nodes, node) }); i >= 0 {
			all[i].index, all[i].uuid = index, "GPU-"+all[i].value("unique_id")
		}
	}
}

// computeNodes returns the render nodes of the cards that ROCm can use, in its order.
func (m *machine) computeNodes() (nodes []string) {
	folders := m.glob("sys/class/kfd/kfd/topology/nodes/*")
	slices.SortFunc(folders, func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })
	for _, folder := range folders {
		if minor := proc.Counters(filepath.Join(folder, "properties"))["drm_render_minor"]; minor > 0 {
			nodes = append(nodes, "/dev/dri/renderD"+strconv.FormatInt(minor, 10))
		}
	}
	return nodes
}

// fields reads lines of a key, a colon and a value.
func fields(text string) map[string]string {
	values := map[string]string{}
	for line := range strings.Lines(text) {
		if key, value, found := strings.Cut(line, ":"); found {
			values[key] = strings.TrimSpace(value)
		}
	}
	return values
}
