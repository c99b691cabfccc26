package peruser

import (
	"errors"
	"os"
	"slices"
	"time"

	"sublet/internal/host/proc"
	"sublet/internal/host/self"
	"sublet/internal/host/workingset"
	"sublet/internal/model/user"
)

// A child that outlasts its limit is killed: its user can stop it.
const (
	takeSlack    = 40 * time.Second
	missingLimit = 30 * time.Second
	restoreLimit = 10 * time.Minute

	maxChildren      = 16
	maxResponseBytes = 64 << 10

	// childName is the child's argv[0].
	childName = "sublet-snapshot"
)

var errOverdue = errors.New("a user's snapshot or restore did not end in time")

type task int

const (
	take task = iota
	missing
	restore
)

// request is one child's work. It comes on standard input, followed by a throttle
// each time that it changes. The snapshot is on descriptor 3.
type request struct {
	Task    task
	User    user.ID
	Half    workingset.Half
	Keep    []string
	Budget  time.Duration
	Exclude []int
}

// response is the child's answer.
type response struct {
	Summary workingset.Summary
	Report  workingset.Report
	Missing int64
	Error   string
}

func (o *response) add(more response) {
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

// excluded lists the processes to leave out, since a function cannot be sent.
func excluded(exclude func(pid int) bool) []int {
	pids, _ := proc.System.PIDs()
	return slices.DeleteFunc(pids, func(pid int) bool { return pid != os.Getpid() && (exclude == nil || !exclude(pid)) })
}

// Role is the part that this package has the program play.
func Role() self.Role { return self.Role{Name: childName, Main: childMain} }
