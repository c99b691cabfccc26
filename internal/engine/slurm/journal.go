package slurm

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"sublet/internal/host/statefile"
)

const fileVersion = 1

// journal lists the jobs that sublet suspended, because Slurm does not record
// who did. A job is written down before it is suspended, and removed only
// when it runs again or has left the node unheld. The agent and its keeper share
// the file, so it is read afresh for each change.
type journal struct {
	path    string
	Version int      `json:"version"`
	Jobs    []string `json:"suspended_jobs"`
	// Last is when a job was last suspended.
	Last time.Time `json:"last_suspended,omitzero"`
}

func readJournal(path string) (*journal, error) {
	j := &journal{path: path, Version: fileVersion}
	if err := statefile.Read(path, fileVersion, j); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; remove the file, and resume this node's suspended jobs with scontrol", err)
	}
	return j, nil
}

func (j *journal) has(id string) bool { return slices.Contains(j.Jobs, id) }

func (j *journal) add(jobs []job) error {
	for _, added := range jobs {
		if !j.has(added.id) {
			j.Jobs = append(j.Jobs, added.id)
		}
	}
	j.Last = time.Now()
	return statefile.Write(j.path, j)
}

func (j *journal) remove(id string) error {
	j.Jobs = slices.DeleteFunc(j.Jobs, func(other string) bool { return other == id })
	return statefile.Write(j.path, j)
}
