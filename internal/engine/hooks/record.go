package hooks

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"sublet/internal/host/proc"
	"sublet/internal/host/statefile"
)

const recordVersion = 1

// state is what the site was last told. It is empty if that is not known.
type state string

const (
	lent      state = "lent"
	reclaimed state = "reclaimed"
)

// record is the content of hooks.json.
type record struct {
	Version int    `json:"version"`
	Scope   string `json:"scope"`
	State   state  `json:"state,omitempty"`
	// Hold is the holdKey of what the site was told.
	Hold string `json:"hold,omitempty"`
	// Run is the value of runVariable for the hook that is under way.
	Run string `json:"run,omitempty"`
}

// recordFile is the file through which the agent, its keeper and the next agent
// know what the site was told. Whatever cannot be read means "not known", which
// costs one more run of a hook; so the file needs neither renaming nor syncing.
type recordFile struct {
	path string
	// scope invalidates a record from before a boot, which may have started or stopped the
	// site's services, or from before the hooks were changed.
	scope string
}

func newRecordFile(path string, lend, reclaim []string) recordFile {
	return recordFile{path, fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%s%q%q", proc.BootID(), lend, reclaim)))}
}

func (f recordFile) read() record {
	var found record
	if statefile.Read(f.path, recordVersion, &found) != nil {
		return record{}
	}
	if found.Scope != f.scope {
		found.State = ""
	}
	return found
}

func (f recordFile) write(next record) error {
	next.Version, next.Scope = recordVersion, f.scope
	text, _ := json.Marshal(next)
	err := os.MkdirAll(filepath.Dir(f.path), 0o700)
	if err == nil {
		err = os.WriteFile(f.path, append(text, '\n'), 0o600)
	}
	if err != nil {
		return fmt.Errorf("cannot record which hook ran: %w", err)
	}
	return nil
}
