// Package report lays results out for people and for programs: JSON, tables,
// words and progress. Pictures are in drawing.
package report

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

// JSON writes one indented value.
func JSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// Table is rows of text, written in aligned columns.
type Table [][]string

// Add appends a row.
func (t *Table) Add(cells ...string) { *t = append(*t, cells) }

// String returns the table's lines.
func (t Table) String() string {
	var padded, text strings.Builder
	columns := tabwriter.NewWriter(&padded, 0, 0, 2, ' ', 0)
	for _, row := range t {
		plain := make([]string, len(row))
		for i, cell := range row {
			plain[i] = Plain(cell)
		}
		fmt.Fprintln(columns, strings.Join(plain, "\t"))
	}
	_ = columns.Flush()
	for line := range strings.Lines(padded.String()) {
		fmt.Fprintln(&text, strings.TrimRight(line, " \n"))
	}
	return text.String()
}

// Write writes the table.
func (t Table) Write(w io.Writer) error {
	_, err := io.WriteString(w, t.String())
	return err
}

// Plain replaces the characters that a terminal would obey rather than show.
func Plain(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// Sentence turns a clause into a sentence.
func Sentence(clause string) string {
	first, size := utf8.DecodeRuneInString(clause)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + clause[size:] + "."
}

// Percent words a fraction as a percentage with one decimal.
func Percent(fraction float64) string { return fmt.Sprintf("%.1f%%", 100*fraction) }

// Count words a number of things, given a noun with a regular plural.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	if strings.HasSuffix(noun, "s") {
		noun += "e"
	}
	return humanize.Comma(int64(n)) + " " + noun + "s"
}

// Some lists the first few of many names.
func Some(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// Bytes words a size, such as "1.5 GiB".
func Bytes(n int64) string { return humanize.IBytes(uint64(max(0, n))) }

// RoundStep returns a step for an axis: the least of 1, 2 or 5 times a power of ten
// that is at least x, or 1 for zero.
func RoundStep(x float64) float64 {
	if x <= 0 {
		return 1
	}
	power := math.Pow(10, math.Floor(math.Log10(x)))
	for _, factor := range []float64{1, 2, 5} {
		if factor*power >= x {
			return factor * power
		}
	}
	return 10 * power
}

// Text is lines and tables, in the order in which they were added. The zero value
// is empty.
type Text struct{ strings.Builder }

// Line adds a formatted line.
func (t *Text) Line(format string, args ...any) { fmt.Fprintf(t, format+"\n", args...) }

// Table adds a table.
func (t *Text) Table(table Table) {
	// Writing to memory cannot fail.
	_ = table.Write(t)
}
