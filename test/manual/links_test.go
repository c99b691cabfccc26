//go:build linux

package manual

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	link        = regexp.MustCompile(`\]\(([^):]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^a-z0-9 _-]`)
)

func anchors(text string) (found []string) {
	for _, title := range heading.FindAllStringSubmatch(text, -1) {
		found = append(found, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-"))
	}
	return found
}

func TestEveryLinkLeadsSomewhereAndEveryPageHasOne(t *testing.T) {
	linked := map[string]bool{}
	for _, page := range pages() {
		for _, found := range link.FindAllStringSubmatch(Read(t, checkout, page), -1) {
			name, anchor, _ := strings.Cut(found[1], "#")
			target := path.Join(path.Dir(page), cmp.Or(name, path.Base(page)))
			linked[target] = linked[target] || target != page
			if _, err := os.Stat(filepath.Join(checkout, target)); err != nil || anchor != "" && !slices.Contains(anchors(Read(t, checkout, target)), anchor) {
				t.Errorf("%s links to %s, which is not there", page, found[1])
			}
		}
	}
	for _, page := range pages() {
		if !linked[page] && strings.HasPrefix(page, "docs/") {
			t.Errorf("nothing links to %s", page)
		}
	}
}
