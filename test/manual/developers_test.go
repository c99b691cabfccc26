//go:build linux

package manual

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	developers = regexp.MustCompile(`^(go (test|vet|build|tool|generate)|test/vm/run|test/fuzz|\.ci/run)( |$)`)
	testName   = regexp.MustCompile(`(?m)^func ((?:Test|Benchmark|Fuzz)\w+)\(`)
	goFlags    = []string{"-run", "-bench", "-benchtime", "-timeout", "-tags", "-cpu", "-count", "-v", "-p", "-args", "-o", "-modfile", "-fuzz", "-rapid.seed"}
)

// isForDevelopers reports whether a command builds, tests or benchmarks the project, which a test cannot do in turn.
func isForDevelopers(line string) bool { return developers.MatchString(line) }

// checkForDevelopers requires that the command's script, packages, tests and flags exist.
func checkForDevelopers(t *testing.T, line string) {
	t.Helper()
	words := strings.Fields(strings.ReplaceAll(line, "'", ""))
	if _, err := os.Stat(filepath.Join(checkout, words[0])); words[0] != "go" && err != nil {
		t.Errorf("%s: %v", line, err)
	}
	var source string
	for _, word := range words {
		if strings.HasPrefix(word, "./") {
			source += testSource(t, word)
		}
	}
	for i, word := range words {
		flag, _, _ := strings.Cut(word, "=")
		if strings.HasPrefix(flag, "-") && !slices.Contains(goFlags, flag) && !strings.Contains(source, `"`+flag[1:]+`"`) && (flag != "-rewrite" || !strings.Contains(source, "datadriven")) {
			t.Errorf("%s: those tests have no flag %s", line, flag)
		}
		if (word == "-run" || word == "-bench") && words[i+1] != "^$" && !selects(words[i+1], source) {
			t.Errorf("%s: %s selects nothing", line, words[i+1])
		}
	}
}

// selects reports whether each alternative of a pattern matches a test or benchmark in the source.
func selects(pattern, source string) bool {
	names := testName.FindAllStringSubmatch(source, -1)
	for alternative := range strings.SplitSeq(pattern, "|") {
		matcher := regexp.MustCompile(alternative)
		if !slices.ContainsFunc(names, func(found []string) bool { return matcher.MatchString(found[1]) }) {
			return false
		}
	}
	return true
}

// testSource returns the test files of a package, or of all below it if its name ends in "/...".
func testSource(t *testing.T, name string) string {
	t.Helper()
	name, below := strings.CutSuffix(name, "/...")
	top := filepath.Join(checkout, name)
	var source strings.Builder
	err := filepath.WalkDir(top, func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, "_test.go") && (below || filepath.Dir(path) == top) {
			source.WriteString(Read(t, "", path))
		}
		return err
	})
	if err != nil {
		t.Error(err)
	}
	return source.String()
}
