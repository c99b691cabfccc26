package peruser

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"time"

	"sublet/internal/host/self"
	"sublet/internal/host/workingset"
)

// A child that outlasts its limit is killed: its user can stop it.
const (
	takeSlack    = 40 * time.Second
	missingLimit = 30 * time.Second
	restoreLimit = 10 * time.Minute

	maxChildren     = 16
	maxOutcomeBytes = 64 << 10

	// childName is the child's argv[0].
	childName = "sublet-errand"
)

var errOverdue = errors.New("a user's snapshot or restore did not end in time")

type task int

const (
	take task = iota
	missing
	restore
)

// errand is one child's work. It comes on standard input, followed by a boolean
// each time that the owner comes or goes. The snapshot is on descriptor 3.
type errand struct {
	Task    task
	User    int
	Half    workingset.Half
	Keep    []string
	Budget  time.Duration
	Exclude []int
}

// outcome is the child's answer.
type outcome struct {
	Summary workingset.Summary
	Report  workingset.Report
	Missing int64
	Error   string
}

func (o *outcome) add(more outcome) {
	o.Missing += more.Missing
	s, r := &o.Summary, &o.Report
	s.Files += more.Summary.Files
	s.Processes += more.Summary.Processes
	s.ResidentBytes += more.Summary.ResidentBytes
	r.WantedBytes += more.Report.WantedBytes
	r.RestoredBytes += more.Report.RestoredBytes
	r.ReadBytes += more.Report.ReadBytes
	r.UnknownBytes += more.Report.UnknownBytes
	s.Skipped, r.Skipped = addSkips(s.Skipped, more.Summary.Skipped), addSkips(r.Skipped, more.Report.Skipped)
}

// addSkips drops the examples, which are paths.
func addSkips(total, more []workingset.Skip) []workingset.Skip {
	for _, skip := range more {
		i := slices.IndexFunc(total, func(have workingset.Skip) bool { return have.Reason == skip.Reason })
		if i < 0 {
			i, total = len(total), append(total, workingset.Skip{Reason: skip.Reason})
		}
		total[i].Count += skip.Count
		total[i].Bytes += skip.Bytes
	}
	return total
}

func processIDs() (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// excluded lists the processes to leave out, since a function cannot be sent.
func excluded(exclude func(pid int) bool) []int {
	return slices.DeleteFunc(processIDs(), func(pid int) bool { return pid != os.Getpid() && (exclude == nil || !exclude(pid)) })
}

// Role is the part that this package has the program play.
func Role() self.Role { return self.Role{Name: childName, Main: childMain} }
