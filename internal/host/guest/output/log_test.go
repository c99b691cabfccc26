package output

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var leftOut = regexp.MustCompile(`\n\[sublet: (\d+) bytes of output are left out here\]\n`)

func read(t interface{ Fatal(...any) }, log string) string {
	var text strings.Builder
	if _, err := NewReader(log).WriteTo(&text); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

// check fails unless what was shown is the output, with each hole given its true size.
func check(t *rapid.T, shown string, output []byte) (kept int) {
	holes := leftOut.FindAllStringSubmatch(shown, -1)
	for i, part := range leftOut.Split(shown, -1) {
		if !bytes.HasPrefix(output, []byte(part)) {
			t.Fatalf("part %d of %q is out of place", i, shown)
		}
		output, kept = output[len(part):], kept+len(part)
		if i < len(holes) {
			lost, _ := strconv.Atoi(holes[i][1])
			output = output[lost:]
		}
	}
	if len(output) > 0 {
		t.Fatalf("%q lacks the end, %q", shown, output)
	}
	return kept
}

func TestALogKeepsItsBeginningAndEndWithinItsCap(t *testing.T) {
	log := filepath.Join(t.TempDir(), "log")
	rapid.Check(t, func(t *rapid.T) {
		if err := Remove(log); err != nil {
			t.Fatal(err)
		}
		limit := 16 * rapid.IntRange(1, 20).Draw(t, "cap")
		w, follower := newWriter(log, int64(limit)), NewReader(log)
		var output []byte
		var followed strings.Builder
		for range rapid.IntRange(1, 12).Draw(t, "writes") {
			text := []byte(rapid.StringMatching(`[a-z]{1,60}`).Draw(t, "text"))
			output = append(output, text...)
			if err := w.append(text); err != nil {
				t.Fatal(err)
			}
			if rapid.Bool().Draw(t, "restart") {
				w.close()
				w = newWriter(log, int64(limit))
			}
			if rapid.Bool().Draw(t, "follow") {
				_, _ = follower.WriteTo(&followed)
			}
		}
		w.close()
		_, _ = follower.WriteTo(&followed)
		check(t, followed.String(), output)
		shown := read(t, log)
		if kept := check(t, shown, output); kept > limit || kept < min(len(output), limit*15/16) {
			t.Fatalf("%d of %d bytes were kept under a cap of %d", kept, len(output), limit)
		}
		if !strings.HasPrefix(shown, string(output[:min(len(output), limit/2)])) {
			t.Fatalf("%q lacks the beginning", shown)
		}
	})
}

func TestWhatCouldNotBeWrittenIsSaidToBeLeftOut(t *testing.T) {
	log := filepath.Join(t.TempDir(), "log")
	w := newWriter(log, 0)
	for _, text := range []string{"one", "LOST", "two", "GONE!"} {
		if text == strings.ToUpper(text) {
			_ = w.file.Close()
		}
		_ = w.append([]byte(text))
	}
	w.close()
	if got := leftOut.ReplaceAllString(read(t, log), "<$1>"); got != "one<4>two<5>" {
		t.Errorf("the log has %q", got)
	}
	err := Remove(log)
	if left, _ := os.ReadDir(filepath.Dir(log)); err != nil || len(left) > 0 {
		t.Errorf("Remove left %v: %v", left, err)
	}
}
