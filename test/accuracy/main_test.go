//go:build linux

// Package accuracy guards the figures of docs/evaluation.md against a method that gets worse.
//
// The project holds no real data, so the built program is run with its default
// settings on generated traces and logs, which have the structure that each method
// is meant to find. The values here are therefore not those of the page, and say
// nothing of real sites. Each bound lies a little beyond today's value, which -v prints.
package accuracy

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sublet/test/desk"
)

func TestMain(m *testing.M) { desk.Main(m) }

// study is a folder with one generated file, named input.
type study struct{ *desk.Desk }

func newStudy(t *testing.T, input string) study {
	t.Parallel()
	d := &desk.Desk{TB: t, Dir: t.TempDir()}
	d.Env = []string{"TZ=UTC", "SUBLET_CONFIG=" + os.DevNull, "SUBLET_STATE_DIR=" + d.Dir}
	d.Must(os.WriteFile(filepath.Join(d.Dir, "input"), []byte(input), 0o644))
	return study{d}
}

// report returns what a command prints with --json.
func report[T any](s study, command string) (result T) {
	s.Helper()
	s.Must(json.Unmarshal([]byte(s.Sublet(append(strings.Fields(command), "--json")...)), &result))
	return result
}

// atMost also fails for a figure that is zero or no number, as it is when a key is missing.
func (s study) atMost(bound, figure float64, name string) {
	s.Helper()
	s.check(figure > 0 && figure <= bound, "%s is %.3f, and should be at most %v", name, figure, bound)
}

func (s study) atLeast(bound, figure float64, name string) {
	s.Helper()
	s.check(figure >= bound && !math.IsInf(figure, 0), "%s is %.3f, and should be at least %v", name, figure, bound)
}

func (s study) check(holds bool, format string, args ...any) {
	s.Helper()
	if holds {
		s.Logf(format, args...)
	} else {
		s.Errorf(format, args...)
	}
}
