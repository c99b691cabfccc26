package gpu

import (
	"slices"
	"strings"

	"sublet/internal/host/proc"
)

// computeNode is the device through which ROCm reaches every card.
const computeNode = "/dev/kfd"

// handle is a descriptor that leads to a GPU's device file.
type handle struct{ fd, node string }

func handlesOf(process proc.Dir) (handles []handle) {
	for fd, target := range process.OpenFiles() {
		if strings.HasPrefix(target, "/dev/dri/") || strings.HasPrefix(target, "/dev/nvidia") || target == computeNode || target == "/dev/dxg" {
			handles = append(handles, handle{fd, target})
		}
	}
	return handles
}

func (c Card) openedBy(handles []handle) bool {
	return slices.ContainsFunc(handles, func(h handle) bool { return slices.Contains(c.nodes, h.node) })
}

// client is one opening of a card, as the kernel's drm-usage-stats describes it. Several
// descriptors, in several processes, may lead to the same one.
type client struct {
	// id is unique on its card. It is empty if the driver keeps no figures.
	id      string
	engines map[string]engine
	// bytes is what it has in the card's own memory.
	bytes int64
}

// engine is how long one kind of engine has worked for a client.
type engine struct {
	// busy is in nanoseconds, unless cycles is set. Then both count the card's cycles.
	busy, cycles int64
	// capacity is how many such engines there are.
	capacity int64
}

func parseClient(fdinfo string) client {
	said := fields(fdinfo)
	c := client{id: said["drm-client-id"], engines: map[string]engine{}}
	regions := map[string]int64{}
	for key, value := range said {
		kind, name := splitKey(key)
		capacity := max(1, proc.Number(said["drm-engine-capacity-"+name]))
		switch kind {
		case "engine":
			if said["drm-total-cycles-"+name] == "" {
				c.engines[name] = engine{busy: counter(value), capacity: capacity}
			}
		case "total-cycles":
			c.engines[name] = engine{counter(said["drm-cycles-"+name]), counter(value), capacity}
		case "resident", "memory":
			// The second is amdgpu's older name for the first, and it may give both.
			if strings.HasPrefix(name, "vram") || strings.HasPrefix(name, "local") {
				regions[name] = max(regions[name], size(value))
			}
		}
	}
	for _, bytes := range regions {
		c.bytes += bytes
	}
	return c
}

// splitKey parts a key into what it measures, and the engine or region that it is of.
func splitKey(key string) (kind, name string) {
	for _, kind := range []string{"engine-capacity", "engine", "total-cycles", "resident", "memory"} {
		if name, found := strings.CutPrefix(key, "drm-"+kind+"-"); found {
			return kind, name
		}
	}
	return "", ""
}

func counter(value string) int64 { return max(0, proc.Number(value)) }

func size(value string) int64 {
	switch {
	case strings.HasSuffix(value, "KiB"):
		return counter(value) << 10
	case strings.HasSuffix(value, "MiB"):
		return counter(value) << 20
	}
	return counter(value)
}

// clientsOf returns the clients of a card behind some of a process's descriptors.
func (c Card) clientsOf(process proc.Dir, handles []handle) (clients []client) {
	for _, h := range handles {
		// A number that was closed may have been given to another file since.
		if !slices.Contains(c.nodes, h.node) || process.Link("fd/"+h.fd) != h.node {
			continue
		}
		if one := parseClient(process.Read("fdinfo/" + h.fd)); one.id != "" {
			clients = append(clients, one)
		}
	}
	return clients
}
