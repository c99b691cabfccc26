package guest

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// recorded returns a folder with a record of the given progress, and the record's text.
func recorded(tb testing.TB, p progress) (dir string, text []byte) {
	r := recorder{dir: tb.TempDir()}
	must(tb, r.begin(settings{Command: [][]byte{[]byte("work\xff")}}, origin{First: 7}, progress{Phase: phaseStarted}))
	r.update(p, false)
	must(tb, r.file.Close())
	text, err := os.ReadFile(filepath.Join(r.dir, recordFile))
	must(tb, err)
	return r.dir, text
}

func TestARecordHoldsTheLongestProgress(t *testing.T) {
	want := progress{phaseTerminating, true, 255, true, true, true, math.MaxInt64}
	dir, _ := recorded(t, want)
	r, err := readRecord(dir)
	if err != nil || r.Progress != want || r.Origin.First != 7 || string(r.Settings.Command[0]) != "work\xff" {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestOnlyAnExitStatusOutlastsAReboot(t *testing.T) {
	for phase, want := range map[phase]error{phaseStarted: ErrNone, phaseEnded: nil} {
		dir, text := recorded(t, progress{Phase: phase})
		earlier := strings.Replace(string(text), `"boot":"`, `"boot":"an earlier one`, 1)
		must(t, os.WriteFile(filepath.Join(dir, recordFile), []byte(earlier), 0o600))
		if _, err := readRecord(dir); !errors.Is(err, want) {
			t.Errorf("%s: got %v", phase, err)
		}
	}
}

func FuzzRecord(f *testing.F) {
	dir, text := recorded(f, progress{Phase: phaseEnded, HasStatus: true})
	f.Add(text)
	f.Add(text[:len(text)/2])
	f.Add(slices.Concat(text[:progressBytes], []byte(`{"version":2,"origin":[]}`)))
	f.Fuzz(func(t *testing.T, text []byte) {
		must(t, os.WriteFile(filepath.Join(dir, recordFile), text, 0o600))
		if r, err := readRecord(dir); err == nil && r.Version > recordVersion {
			t.Errorf("a record of version %d was taken", r.Version)
		}
	})
}
