//go:build linux

package manual

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// Block is an example in a page.
type Block struct {
	// Language is "sh" for commands, "toml" for a file of settings, and "text" for anything else.
	Language string
	Text     string
}

var (
	block   = regexp.MustCompile("(?s:```(\\w*)\n(.*?)```)|(?m:^\n((?:    .*\n)+))")
	indent  = regexp.MustCompile(`(?m)^    `)
	drawing = regexp.MustCompile(`[─│▶→]`)
)

// Blocks returns a text's examples, in order. One that is indented or names no language
// holds commands, unless it is a drawing.
func Blocks(text string) (blocks []Block) {
	for _, found := range block.FindAllStringSubmatch(text, -1) {
		b := Block{cmp.Or(found[1], "sh"), found[2] + indent.ReplaceAllString(found[3], "")}
		if drawing.MatchString(b.Text) {
			b.Language = "text"
		}
		blocks = append(blocks, b)
	}
	return blocks
}

// Lines returns the block's lines, without their comments.
func (b Block) Lines() (lines []string) {
	for line := range strings.Lines(b.Text) {
		line, _, _ = strings.Cut(line, "  #")
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// Read returns a file of the checkout. A name like "docs/engines.md#Slurm" gives only the
// section under that second-level heading.
func Read(tb testing.TB, checkout, name string) string {
	tb.Helper()
	file, heading, _ := strings.Cut(name, "#")
	text, err := os.ReadFile(filepath.Join(checkout, file))
	if err != nil {
		tb.Fatal(err)
	}
	if heading == "" {
		return string(text)
	}
	_, section, found := strings.Cut(string(text), "\n## "+heading+"\n")
	if !found {
		tb.Fatalf("%s has no section %q", file, heading)
	}
	section, _, _ = strings.Cut(section, "\n## ")
	return section
}
