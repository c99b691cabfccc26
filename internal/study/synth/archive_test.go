package synth_test

import (
	"flag"
	"math"
	"path/filepath"
	"slices"
	"testing"

	"sublet/internal/format/fileio"
	"sublet/internal/format/joblog"
	"sublet/internal/model/workload"
	"sublet/internal/study/batchsim"
	"sublet/internal/study/synth"
)

var (
	logFolder = flag.String("logs", "", "a folder of *.swf.gz job logs, for BenchmarkEnsembles")
	firstSeed = flag.Uint64("first-seed", 1, "the seed of BenchmarkEnsembles' first ensemble")
)

// BenchmarkEnsembles draws an ensemble with a new seed for each iteration. It
// reports the worst fidelity of any, and how many hold the real mean EASY wait.
func BenchmarkEnsembles(b *testing.B) {
	paths, _ := filepath.Glob(filepath.Join(*logFolder, "*.swf.gz"))
	if *logFolder == "" || len(paths) == 0 {
		b.Skip("name a folder of job logs with -logs")
	}
	for _, path := range paths {
		b.Run(filepath.Base(path), func(b *testing.B) {
			log, err := fileio.Read(path, nil, joblog.ReadSWF)
			if err != nil {
				b.Fatal(err)
			}
			benchmarkEnsembles(b, log)
		})
	}
}

func benchmarkEnsembles(b *testing.B, log workload.Log) {
	model, err := synth.Fit(log, synth.FilteredKernel)
	if err != nil {
		b.Fatal(err)
	}
	realWait, figures := meanEASYWait(b, log), map[string]float64{"holding-real-wait": 0}
	for seed := *firstSeed; b.Loop(); seed++ {
		comparison, waits := model.Compare(synth.Scale{}), make([]float64, synth.EnsembleSize)
		for i := range waits {
			member, err := model.Draw(seed, i, synth.Scale{})
			if err != nil {
				b.Fatal(err)
			}
			comparison.Add(member)
			waits[i] = meanEASYWait(b, member)
		}
		if slices.Min(waits) <= realWait && realWait <= slices.Max(waits) {
			figures["holding-real-wait"]++
		}
		f := comparison.Fidelity()
		for unit, figure := range map[string]float64{
			"worst-error": f.WorstError, "ks-run": f.RunDistance, "ks-size": f.SizeDistance,
			"correlation-error": math.Abs(f.Correlation.Drawn - f.Correlation.Real),
		} {
			figures[unit] = max(figures[unit], figure)
		}
	}
	for unit, figure := range figures {
		b.ReportMetric(figure, unit)
	}
}

func meanEASYWait(b *testing.B, log workload.Log) float64 {
	result, err := batchsim.Admit(&log, log.Procs, batchsim.RequestRun).Run(batchsim.EASY, nil)
	if err != nil {
		b.Fatal(err)
	}
	return result.Summarise(0).MeanWait
}
