package cpuload_test

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"sublet/internal/model/cpuload"
	"sublet/internal/study/loadforecast"
	"sublet/test/testenv"
)

// officeLoad is a load of 4 after 09:00 and up to 17:00, and of 1 otherwise.
func officeLoad(from time.Time, days int) cpuload.Series {
	var samples []cpuload.Sample
	for at := from; at.Before(from.AddDate(0, 0, days)); at = at.Add(15 * time.Minute) {
		load := 1.0
		if minute := 60*at.Hour() + at.Minute(); minute > 9*60 && minute <= 17*60 {
			load = 4
		}
		samples = append(samples, cpuload.Sample{Time: at, Load: load})
	}
	return cpuload.NewSeries(samples)
}

// Section 8.8.3. A job from 08:00 to 12:00 has one hour at 1 and three at 4. The
// clocks go forward on the morning of the forecast.
func TestTheTimeOfDayForeseesTheMorning(t *testing.T) {
	zone := testenv.Zone(t, "Europe/Lisbon")
	series := officeLoad(time.Date(2025, 3, 24, 0, 0, 0, 0, zone), 8)
	forecaster := cpuload.Forecaster{Length: 4 * time.Hour, Zone: zone}
	got, _ := forecaster.At(series, time.Date(2025, 3, 30, 8, 0, 0, 0, zone))
	if got.Load[cpuload.LastSample] != 1 || got.Load[cpuload.TimeOfDay] != 3.25 || got.Load[cpuload.TimeOfDayNow] != 3.25 || got.Days != 6 || got.Load[cpuload.Blend] < 3.2 {
		t.Errorf("got %+v", got)
	}
	errors := loadforecast.NewReport(forecaster, map[string]cpuload.Series{"desk": series}, time.Time{}).Errors
	if last, blend := errors[cpuload.LastSample].Mean, errors[cpuload.Blend].Mean; blend > last/2 {
		t.Errorf("the blend's error is %v, and the last sample's %v", blend, last)
	}
}

func TestTheFirstDayHasNoTimeOfDay(t *testing.T) {
	start := time.Date(2025, 1, 6, 0, 0, 0, 0, time.UTC)
	series, forecaster := officeLoad(start, 1), cpuload.Forecaster{Length: time.Hour, Zone: time.UTC}
	if got, _ := forecaster.At(series, start.Add(12*time.Hour)); got.Days != 0 || got.Load[cpuload.TimeOfDay] != got.Load[cpuload.LastDay] {
		t.Errorf("got %+v", got)
	}
	if _, known := forecaster.At(series, start.Add(-time.Second)); known {
		t.Error("a forecast came before any sample")
	}
}

func TestAForecastUsesOnlyThePast(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		at := time.Date(2025, 1, 6, 0, 0, 0, 0, time.UTC)
		var samples []cpuload.Sample
		for _, minutes := range rapid.SliceOfN(rapid.IntRange(1, 600), 20, 80).Draw(t, "steps") {
			at = at.Add(time.Duration(minutes) * time.Minute)
			samples = append(samples, cpuload.Sample{Time: at, Load: float64(rapid.IntRange(0, 100).Draw(t, "load"))})
		}
		forecaster := cpuload.Forecaster{Length: time.Duration(rapid.IntRange(1, 40).Draw(t, "hours")) * time.Hour, Zone: time.UTC}
		changed, cut := slices.Clone(samples), rapid.IntRange(1, len(samples)-1).Draw(t, "cut")
		for i := cut; i < len(changed); i++ {
			changed[i].Load += 50
		}
		others := forecaster.Walk(cpuload.NewSeries(changed))
		for i, trial := range forecaster.Walk(cpuload.NewSeries(samples)) {
			if trial.Start.Before(samples[cut].Time) && trial.Forecast != others[i].Forecast {
				t.Fatalf("%+v became %+v", trial, others[i])
			}
		}
	})
}
