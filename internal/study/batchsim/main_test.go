package batchsim

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"sublet/internal/model/workload"
	"sublet/test/testenv"
)

func TestMain(m *testing.M) {
	testenv.Seed()
	m.Run()
}

// monday is where the tests' logs and traces begin.
var monday = time.Date(2025, 1, 6, 0, 0, 0, 0, time.UTC)

// row is a job, with its times in seconds.
type row struct {
	submit, run, request int64
	size, user           int
}

func logOf(rows ...row) *workload.Log {
	log := &workload.Log{Start: monday}
	for i, r := range rows {
		log.Jobs = append(log.Jobs, workload.Job{
			Number: i + 1, Submit: duration(r.submit), Run: duration(r.run), RequestedTime: duration(r.request),
			Procs: r.size, RequestedProcs: r.size, User: r.user, Application: workload.Unknown,
		})
	}
	return log
}

// drawRows draws jobs in order of submission. Their times are multiples of a
// grain, so that many events fall in the same second.
func drawRows(t *rapid.T, procs int) []row {
	grain := rapid.SampledFrom([]int64{1, 30, 60, 3600}).Draw(t, "grain")
	rows := make([]row, rapid.SampledFrom([]int{3, 10, 40, 150}).Draw(t, "jobs"))
	gap := rapid.Int64Range(0, 6).Draw(t, "gap")
	var at int64
	for i := range rows {
		at += grain * rapid.Int64Range(0, gap).Draw(t, "after")
		run := grain * rapid.Int64Range(1, 20).Draw(t, "run")
		rows[i] = row{
			submit: at, run: run, request: run + grain*rapid.Int64Range(0, 20).Draw(t, "slack"),
			size: rapid.IntRange(1, procs).Draw(t, "size"), user: rapid.IntRange(1, 3).Draw(t, "user"),
		}
	}
	return rows
}

type failer interface{ Fatal(...any) }

func run(t failer, log *workload.Log, procs int, policy Policy, pool *Pool) *Result {
	result, err := Admit(log, procs, RequestRun).Run(policy, pool)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func waitsOf(r *Result) (waits []int64) {
	for _, o := range r.inFileOrder() {
		waits = append(waits, seconds(o.Wait))
	}
	return waits
}
