// Package morning tells users what became of their jobs: on the desktop when they
// return, and through a hook when the queue has drained or a job has failed.
package morning

import (
	"fmt"
	"strings"
	"time"

	"sublet/internal/format/report"
	"sublet/internal/model/queue"
)

// Summary counts the jobs that have ended since a user last heard, and all that are left.
// A failed job that has no name is named by its command.
type Summary struct {
	queue.Summary
	// Through is when the last of them ended.
	Through time.Time
}

// IsNews reports whether a job has succeeded or failed. A user knows of those they cancelled.
func (s Summary) IsNews() bool { return s.Done+s.Failed > 0 }

// Then joins a later summary to this one. A later one with no news changes nothing.
func (s Summary) Then(later Summary) Summary {
	if !later.IsNews() {
		return s
	}
	later.Done, later.Failed = s.Done+later.Done, s.Failed+later.Failed
	if len(s.Failures) > 0 {
		later.Failures = s.Failures
	}
	return later
}

// Title is one line that has the counts, and nothing that a user wrote.
func (s Summary) Title() string {
	title := "sublet: " + report.Count(s.Done, "job") + " done"
	if s.Failed > 0 {
		title += fmt.Sprintf(", %d failed", s.Failed)
	}
	if s.Left() > 0 {
		title += fmt.Sprintf(", %d left", s.Left())
	}
	return title
}

// Text is some lines that say what failed and why, and what is left. No line begins with a
// user's text, since mail(1) obeys one that begins with a tilde.
func (s Summary) Text() string {
	var text report.Text
	for _, job := range s.Failures {
		text.Line("Job %d (%s) failed: %s.", job.ID, oneLine(job.Name, 60), oneLine(job.Reason, 200))
	}
	if more := s.Failed - len(s.Failures); more > 0 {
		text.Line("%s failed as well.", report.Count(more, "other job"))
	}
	if s.Left() == 0 {
		text.Line("The queue is empty.")
	} else {
		text.Line("Still to finish: %s.", report.Count(s.Left(), "job"))
	}
	if len(s.Failures) > 0 {
		text.Line("`sublet logs %d` shows its output, and `sublet retry --failed` tries again.", s.Failures[0].ID)
	}
	return text.String()
}

func oneLine(text string, most int) string {
	letters := []rune(strings.Join(strings.Fields(report.Plain(text)), " "))
	if len(letters) > most {
		return string(letters[:most-1]) + "…"
	}
	return string(letters)
}
