package gpu

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// The variables by which each runtime is shown only some cards. HIP's count among the
// cards that ROCm's leaves, and HIP obeys CUDA's if its own is not set.
const (
	cudaVariable    = "CUDA_VISIBLE_DEVICES"
	rocmVariable    = "ROCR_VISIBLE_DEVICES"
	hipVariable     = "HIP_VISIBLE_DEVICES"
	ordinalVariable = "GPU_DEVICE_ORDINAL"
	oneAPIVariable  = "ZE_AFFINITY_MASK"
)

// Allowed returns the cards that an environment leaves visible. An index of CUDA's is
// read as nvidia-smi shows it.
func (all Cards) Allowed(env []string) Cards {
	radeons := all.of(amd)
	if list, set := lookup(env, rocmVariable); set {
		radeons = radeons.named(list).renumbered()
	}
	hipLists := []string{hipVariable, ordinalVariable}
	if len(all.of(nvidia)) == 0 {
		hipLists = append(hipLists, cudaVariable)
	}
	for _, name := range hipLists {
		if list, _ := lookup(env, name); list != "" {
			radeons = radeons.named(list)
			break
		}
	}
	allowed := slices.Concat(radeons, all.of(other))
	for v, name := range map[vendor]string{nvidia: cudaVariable, intel: oneAPIVariable} {
		cards := all.of(v)
		// An empty list hides every card from CUDA, and none from Level Zero.
		if list, set := lookup(env, name); set && (list != "" || v == nvidia) {
			cards = cards.named(list)
		}
		allowed = append(allowed, cards...)
	}
	return all.among(allowed.IDs())
}

func (all Cards) among(ids []string) Cards {
	return all.where(func(c Card) bool { return slices.Contains(ids, c.ID) })
}

func (all Cards) without(ids []string) Cards {
	return all.where(func(c Card) bool { return !slices.Contains(ids, c.ID) })
}

// named returns the cards that a list names, in its order. An entry is an index, with
// any tile after a dot, or the beginning of a UUID. A negative index ends the list.
func (all Cards) named(list string) (cards Cards) {
	for entry := range strings.SplitSeq(list, ",") {
		entry, _, _ = strings.Cut(strings.TrimSpace(entry), ".")
		if strings.HasPrefix(entry, "-") {
			break
		}
		cards = append(cards, all.where(func(c Card) bool {
			return entry == strconv.Itoa(c.index) || strings.HasPrefix(entry, "GPU-") && strings.HasPrefix(strings.ToLower(c.uuid), strings.ToLower(entry))
		})...)
	}
	return cards
}

func (all Cards) renumbered() Cards {
	cards := slices.Clone(all)
	for i := range cards {
		cards[i].index = i
	}
	return cards
}

// Pick chooses n cards that the environment allows and that are not taken. They are of
// one vendor, since a program uses one runtime. The card that shows the desktop goes last.
func (all Cards) Pick(env []string, n int, taken []string) (ids []string, ok bool) {
	if n <= 0 {
		return nil, true
	}
	free := all.Allowed(env).without(taken)
	for _, v := range []vendor{nvidia, amd, intel, other} {
		if cards := free.of(v); len(cards) >= n {
			slices.SortStableFunc(cards, func(a, b Card) int { return cmp.Compare(a.value("boot_vga"), b.value("boot_vga")) })
			return all.among(cards[:n].IDs()).IDs(), true
		}
	}
	return nil, false
}

// Environ returns the environment of a job, which shows it only its own cards. A job
// that has none is shown those that it was allowed, less the reserved ones. If that
// hides nothing, its environment is as it was.
func (all Cards) Environ(env, own, reserved []string) []string {
	shown := all.among(own)
	if len(own) == 0 {
		allowed := all.Allowed(env)
		if shown = allowed.without(reserved); len(shown) == len(allowed) {
			return env
		}
	}
	var settings, dropped []string
	if len(all.of(nvidia)) > 0 {
		settings = append(settings, cudaVariable+"="+shown.of(nvidia).indices("-1"), "CUDA_DEVICE_ORDER=PCI_BUS_ID")
	}
	if len(all.of(amd)) > 0 {
		settings = append(settings, rocmVariable+"="+shown.of(amd).indices("-1"), hipVariable+"="+shown.of(amd).renumbered().indices("-1"))
		dropped = []string{ordinalVariable, cudaVariable}
	}
	if len(all.of(intel)) > 0 {
		// Level Zero has no word for none, and skips an index that is out of range. In its
		// default hierarchy an index means a tile, of which a card may have two.
		settings = append(settings, oneAPIVariable+"="+shown.of(intel).indices("999"), "ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE")
		// Strict order of the bus would put integrated graphics first.
		dropped = append(dropped, "ZE_ENABLE_PCI_ID_DEVICE_ORDER")
	}
	for _, setting := range settings {
		dropped = append(dropped, nameOf(setting))
	}
	kept := slices.DeleteFunc(slices.Clone(env), func(entry string) bool { return slices.Contains(dropped, nameOf(entry)) })
	return append(kept, settings...)
}

// indices lists those of the cards, or returns none.
func (all Cards) indices(none string) string {
	var list []string
	for _, c := range all {
		list = append(list, strconv.Itoa(c.index))
	}
	return cmp.Or(strings.Join(list, ","), none)
}

func nameOf(entry string) string {
	name, _, _ := strings.Cut(entry, "=")
	return name
}

// lookup takes the last of a variable's entries, as os/exec does.
func lookup(env []string, name string) (value string, set bool) {
	for _, entry := range slices.Backward(env) {
		if value, set = strings.CutPrefix(entry, name+"="); set {
			return value, true
		}
	}
	return "", false
}
