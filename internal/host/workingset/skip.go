package workingset

import (
	"cmp"
	"slices"
)

// Skip is everything that was left out for one cause.
type Skip struct {
	// Reason is a phrase for the owner. It never holds a path.
	Reason string `json:"reason"`
	// Count is how many files, folders or stretches of process memory.
	Count int `json:"count"`
	// Bytes is zero where the size is not known.
	Bytes int64 `json:"bytes"`
	// Example names one of them, and so must not leave the machine.
	Example string `json:"example,omitempty"`
}

// Remedy returns what the owner can do about the skip, as a clause, or "" if
// there is nothing. Unless they named what to keep, a snapshot is expected to
// cover only as much of their files as it has time for.
func (s Skip) Remedy(keepNamed bool) string {
	switch why := reason(s.Reason); {
	case why == stalled:
		return "check for a mount that hangs"
	case why == tooMany:
		return "raise the limit with ulimit -n"
	case why == tooLarge:
		return "name fewer folders with --keep"
	case why == outOfTime && keepNamed:
		return "give a longer --snapshot-budget, or name fewer folders with --keep"
	case why == notFound && keepNamed:
		return "check the paths given to --keep"
	}
	return ""
}

// reason is the cause of a skip. It is an error so that it can be returned
// from where it is found to where it is counted.
type reason string

func (r reason) Error() string { return string(r) }

const (
	// notFound is only for a path in Scope.Keep.
	notFound   reason = "the file or folder does not exist"
	deleted    reason = "the file was deleted"
	replaced   reason = "the file was replaced"
	truncated  reason = "the file was cut short"
	notRegular reason = "not an ordinary file or folder"
	denied     reason = "this user may not read it"
	unreadable reason = "it could not be read"
	tooMany    reason = "this process may not have enough files open"
	hidden     reason = "the kernel does not say what is cached of a file that this user may not write"
	stalled    reason = "its disk or server does not answer"
	elsewhere  reason = "it is on a network or FUSE mount that was not named"
	unused     reason = "not used lately, and looking would keep the disk busy"
	outOfTime  reason = "the time allowed for the snapshot ran out"
	tooLarge   reason = "the snapshot reached its size limit"
	exited     reason = "the process has exited"
	protected  reason = "this user may not read the process's memory"
	freed      reason = "the process has freed the memory"
	noRoom     reason = "it no longer fits in memory"
	lost       reason = "it left memory again"
)

// Skips groups what was left out by reason.
type Skips []Skip

func (s *Skips) add(why reason, bytes int64, example string) {
	s.Merge(Skip{Reason: string(why), Count: 1, Bytes: bytes, Example: example})
}

// Merge counts each skip under its reason, which keeps its first example.
func (s *Skips) Merge(more ...Skip) {
	for _, skip := range more {
		i := slices.IndexFunc(*s, func(have Skip) bool { return have.Reason == skip.Reason })
		if i < 0 {
			*s = append(*s, skip)
			continue
		}
		(*s)[i].Count += skip.Count
		(*s)[i].Bytes += skip.Bytes
	}
}

// sorted returns a copy, largest first. It is never nil, so JSON shows a list.
func (s Skips) sorted() []Skip {
	out := append([]Skip{}, s...)
	slices.SortFunc(out, func(a, b Skip) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Reason, b.Reason))
	})
	return out
}
