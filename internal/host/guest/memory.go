package guest

import (
	"fmt"
	"math"
	"strings"

	"github.com/dustin/go-humanize"
)

// Memory is how much memory a guest may take. The zero value is "auto".
type Memory struct {
	// bytes is a size if it is positive, and otherwise one of the named values.
	bytes int64
}

const (
	autoMemory  = 0
	allMemory   = -1
	spareMemory = -2

	// smallestLimit catches a size whose unit was forgotten.
	smallestLimit = 1 << 20
)

// AllMemory lets the guest push the owner's memory out.
func AllMemory() Memory { return Memory{allMemory} }

// SpareMemory lets the guest take what is free or holds only cached files.
func SpareMemory() Memory { return Memory{spareMemory} }

func (m Memory) String() string {
	switch m.bytes {
	case autoMemory:
		return "auto"
	case allMemory:
		return "all"
	case spareMemory:
		return "spare"
	}
	return size(m.bytes)
}

// Set parses a flag's value. A bare K, M, G or T is a power of 1024, as it is
// for systemd and Slurm; MB and MiB mean what they say.
func (m *Memory) Set(text string) error {
	for _, named := range []Memory{{autoMemory}, {allMemory}, {spareMemory}} {
		if text == named.String() {
			*m = named
			return nil
		}
	}
	spelled := text
	if n := len(text); n > 0 && strings.ContainsAny(text[n-1:], "kKmMgGtT") {
		spelled += "iB"
	}
	bytes, err := humanize.ParseBytes(spelled)
	switch {
	case err != nil || bytes > math.MaxInt64 || strings.Contains(text, ","):
		return fmt.Errorf("%q is not all, spare, auto or a size such as 4G", text)
	case bytes < smallestLimit:
		return fmt.Errorf("%q is less than 1 MiB; give a unit, as in 512M", text)
	}
	m.bytes = int64(bytes)
	return nil
}

// Type names the value in a flag's help.
func (Memory) Type() string { return "all|spare|SIZE" }

// Resolve turns auto into all or spare, so that sublet never takes what it
// cannot give back. The phrase completes "the guest may use", and says why.
func (m Memory) Resolve(ownerRestorable bool) (Memory, string) {
	const asSet = ", because --guest-memory says so"
	switch {
	case m.bytes == spareMemory:
		return m, "spare memory only" + asSet
	case m.bytes > 0:
		return m, size(m.bytes) + " of memory" + asSet
	}
	reason := whyNoPageOut()
	if reason == "" && !ownerRestorable {
		reason = "sublet is not allowed to bring your programs back from swap"
	}
	switch {
	case m.bytes == autoMemory && reason == "":
		return AllMemory(), "all the memory, because it is taken back and yours is restored for your return"
	case m.bytes == autoMemory:
		return SpareMemory(), "spare memory only, because " + reason
	case reason != "":
		return m, "all the memory" + asSet + ", but your programs may be slow at your return, because " + reason
	}
	return m, "all the memory" + asSet
}

// OverMemoryError is what Run returns while a job needs more than its limit.
type OverMemoryError struct {
	UsedBytes  int64 `json:"used_bytes"`
	LimitBytes int64 `json:"limit_bytes"`
}

func (e *OverMemoryError) Error() string {
	if e.UsedBytes == 0 {
		return "the machine has no memory to spare for the guest; more swap or fewer open programs would let it go on"
	}
	return fmt.Sprintf("the guest needs %s of memory and may have %s; a larger --guest-memory would let it go on",
		size(e.UsedBytes), size(e.LimitBytes))
}

// KeptError is what Release returns when some of the guest's memory stays.
type KeptError struct {
	Bytes int64
	// Reason is a clause. Remedy is a sentence, or empty if none is known.
	Reason, Remedy string
}

func (e *KeptError) Error() string {
	return fmt.Sprintf("%s stays, because %s", size(e.Bytes), e.Reason)
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }
