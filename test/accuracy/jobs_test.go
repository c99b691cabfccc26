//go:build linux

package accuracy

import "testing"

func TestPredictedRunTimesBeatTheLastTwo(t *testing.T) {
	s := newStudy(t, jobLog())
	got := report[struct {
		Accuracy, Coverage float64
		LastTwo            float64 `json:"last_two_capped_accuracy"`
	}](s, "jobs predict input")
	s.atLeast(1.235, got.Accuracy/got.LastTwo, "the accuracy, over that of the user's last two")
	s.atLeast(0.89, got.Coverage, "the share of 90% intervals that held")
	s.atMost(0.91, got.Coverage, "the share of 90% intervals that held")
}

func TestTheLoadLinePredictsRunTimes(t *testing.T) {
	s := newStudy(t, runTimes())
	got := report[struct {
		Near float64 `json:"within_10_percent"`
	}](s, "jobs loadline input")
	s.atLeast(0.87, got.Near, "the share of unseen runs predicted within 10%")
}

func TestTheLoadForecastBeatsItsParts(t *testing.T) {
	s := newStudy(t, loadLog())
	got := report[struct {
		Errors []struct {
			Method string
			Mean   float64 `json:"mean_error"`
		}
	}](s, "jobs load input --for 4h")
	errors := map[string]float64{}
	for _, e := range got.Errors {
		errors[e.Method] = e.Mean
	}
	s.atMost(0.71, errors["blend"]/errors["last_sample"], "the error, over that of the last sample")
	s.atMost(0.6, errors["blend"]/errors["time_of_day"], "the error, over that of the time of day")
}

func TestSyntheticWorkloadsAreLikeTheLog(t *testing.T) {
	type errors struct {
		Mean     float64 `json:"mean_error"`
		Worst    float64 `json:"worst_error"`
		Distance float64 `json:"ks_run"`
	}
	s := newStudy(t, jobLog())
	got := report[struct {
		errors
		Gaussian errors
		Bursts   struct{ Real, Synthetic float64 } `json:"in_bursts"`
	}](s, "jobs synth input --compare -o members")
	s.atMost(0.03, got.Mean/got.Gaussian.Mean, "the mean error, over that of the Gaussian")
	s.atMost(0.05, got.Worst, "the worst error")
	s.atMost(0.02, got.Distance, "the Kolmogorov-Smirnov distance of run times")
	s.atLeast(0.92, got.Bursts.Synthetic/got.Bursts.Real, "the jobs in bursts, over the log's")
}

// A small change can move one log's slowdown by a tenth, so this takes the mean of an ensemble.
func TestBetterPredictionsCutSlowdown(t *testing.T) {
	s := newStudy(t, jobLog())
	slowdown := func(policy string) float64 {
		return report[struct {
			Ensemble struct {
				Slowdown struct{ Mean float64 } `json:"mean_bounded_slowdown"`
			}
		}](s, "jobs simulate input --ensemble 6 --policy "+policy).Ensemble.Slowdown.Mean
	}
	easy, plusPlus := slowdown("easy"), slowdown("easy++")
	s.atMost(0.48, easy/slowdown("fcfs"), "the slowdown under easy, over that under fcfs")
	s.atMost(0.95, plusPlus/easy, "the slowdown under easy++, over that under easy")
	s.atMost(0.95, slowdown("predicted")/plusPlus, "the slowdown under predicted, over that under easy++")
}

func TestPreloadingCutsWaits(t *testing.T) {
	s := newStudy(t, requestLog())
	got := report[struct {
		Policies []struct {
			Policy string
			Wait   float64 `json:"mean_wait_s"`
		}
	}](s, "preload simulate input --machines 40 --compare")
	waits := map[string]float64{}
	for _, p := range got.Policies {
		waits[p.Policy] = p.Wait
	}
	s.atMost(0.52, waits["opp3"]/waits["none"], "the wait under opp3, over that with no preloading")
	s.atMost(0.58, waits["vcl"]/waits["none"], "the wait under vcl, over that with no preloading")
	s.atMost(0.248, waits["demand"]/waits["none"], "the wait under demand, over that with no preloading")
}
