package batchsim

import (
	"strings"
	"testing"
	"time"

	"sublet/internal/model/workload"
	"sublet/internal/study/synth"
)

func TestAnEnsembleThatWouldNotFitInMemoryIsRefused(t *testing.T) {
	log := workload.Log{Procs: 4, Start: time.Date(2025, 1, 6, 0, 0, 0, 0, time.UTC)}
	for i := range 30_000 {
		log.Jobs = append(log.Jobs, workload.Job{Number: i + 1, Submit: time.Duration(i) * time.Minute, Run: time.Second, Procs: 1})
	}
	found := &Findings{Figures: Figures{Result: &Result{Batch: &Batch{Log: &log}}}}
	if _, err := (Study{}).RunEnsemble(found, Draws{Members: 2, Load: synth.MaxLoad}); err == nil || !strings.Contains(err.Error(), "the limit is 2000000") {
		t.Errorf("got %v", err)
	}
}
