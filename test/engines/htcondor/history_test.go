//go:build linux

package htcondor

import (
	"strings"
	"testing"

	"sublet/internal/format/fileio"
	"sublet/internal/format/joblog"
)

// TestTheAdvisedCommandGivesAJobLog follows the advice that the short listing
// is refused with, on a pool where one job has run and one was removed.
func TestTheAdvisedCommandGivesAJobLog(t *testing.T) {
	t.Parallel()
	p := configure(t)
	p.start()
	p.write("finish", "")
	p.submit("allowed_execute_duration = 600")
	p.run("condor_rm", p.submit("hold = true"))
	p.until("both jobs to be history", func() bool { return len(strings.Fields(p.run("condor_history", "-af", "ClusterId"))) == 2 })

	if refusal, err := p.try("sh", "-c", "condor_history | sublet convert -"); err == nil || !strings.Contains(refusal, joblog.CondorCommand) {
		t.Fatalf("the short listing gave %v: %s", err, refusal)
	}
	p.run("sh", "-c", joblog.CondorCommand+" && condor_history -json > jobs.json && condor_history -jsonl > jobs.jsonl")
	want := p.run("sh", "-c", "sublet convert jobs.txt 2> summary")
	log, err := joblog.ReadSWF(fileio.Source{Name: "the output", Reader: strings.NewReader(want)})
	if err != nil || len(log.Jobs) != 2 {
		t.Fatalf("got %v from:\n%s", err, want)
	}
	ran, removed := log.Jobs[0], log.Jobs[1]
	if ran.Status != 1 || ran.Run < 0 || ran.Wait < 0 || ran.Procs != 1 || ran.RequestedMemoryKB != 10240 || ran.RequestedTime.Seconds() != 600 ||
		removed.Status != 5 || removed.Run >= 0 || removed.User != ran.User {
		t.Errorf("got:\n%s", want)
	}
	for _, file := range []string{"jobs.json", "jobs.jsonl", p.run("condor_config_val", "HISTORY")} {
		if got := p.run("sh", "-c", `sublet convert "$0" 2> summary`, file); got != want {
			t.Errorf("%s gave:\n%s\nand -long gave:\n%s", file, got, want)
		}
	}
}
