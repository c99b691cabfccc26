// Package simreport runs a cluster simulation, and tells what it found: as JSON, as
// text or as a page.
package simreport

import (
	"sublet/internal/model/workload"
	"sublet/internal/study/batchsim"
	"sublet/internal/study/replay"
)

// Report is a study and its answer. The caller describes the study, and Run fills in
// the rest.
type Report struct {
	// LogName and TraceName are what the inputs are called.
	LogName, TraceName string         `json:"-"`
	Study              batchsim.Study `json:"-"`

	*batchsim.Findings
	Power batchsim.Power `json:"power"`
	// Lending is nil for a cluster alone, and Ensemble if none was drawn.
	Lending  *Lending           `json:"lending,omitempty"`
	Ensemble *batchsim.Ensemble `json:"ensemble,omitempty"`
}

// Lending is the desktops as they were simulated.
type Lending struct {
	Machines    int            `json:"machines"`
	Cores       int            `json:"cores"`
	MemoryBytes int64          `json:"memory_bytes"`
	Speed       float64        `json:"speed"`
	OnReclaim   string         `json:"on_reclaim"`
	Weeks       int            `json:"weeks"`
	Replay      replay.Summary `json:"replay"`
}

// Borrow adds a pool to the study, whose desktops are those of a replay and are lent
// as they were in it. onReclaim is the user's word for a reclaimed job's fate.
func (s *Report) Borrow(pool batchsim.Pool, onReclaim string, lent replay.Result) (err error) {
	if pool.Schedule, err = batchsim.NewSchedule(lent.Trial.Trace, lent.Leases, lent.Settings.Zone); err != nil {
		return err
	}
	s.Study.Pool, s.Lending = &pool, &Lending{
		Machines: pool.Schedule.Desktops, Cores: pool.Cores, MemoryBytes: pool.MemoryBytes, Speed: pool.Speed,
		OnReclaim: onReclaim, Weeks: pool.Schedule.Weeks, Replay: lent.Summary(),
	}
	return nil
}

// Run simulates the log, and then an ensemble of workloads like it if draws has members.
func (s *Report) Run(log *workload.Log, draws batchsim.Draws) (err error) {
	s.Power = s.Study.Power
	if s.Findings, err = s.Study.Run(log); err == nil && draws.Members > 0 {
		s.Ensemble, err = s.Study.RunEnsemble(s.Findings, draws)
	}
	return err
}
