package joblog

import (
	"bytes"
	"slices"
	"strings"

	"sublet/internal/format/table"
)

// sniffSWF looks for a job, below any title. A table whose header puts the
// fields in another order is left to the reader of tables.
func sniffSWF(in *table.Input) bool {
	if found, ok := in.FindLayout([]table.Column{jobColumns[jobSubmit], jobColumns[jobRun]}, 2); ok && !slices.Equal(found.Index, []int{1, 3}) {
		if header := in.HeadLines()[max(0, found.Above-1)]; !swfIsComment([]byte(strings.TrimSpace(header))) {
			return false
		}
	}
	for _, line := range in.HeadLines() {
		text := bytes.TrimSpace([]byte(line))
		if len(text) == 0 || swfIsComment(text) {
			continue
		}
		var row swfRow
		if row.scan(text) == nil || row.scanSaved(text, in) {
			return true
		}
	}
	return strings.HasPrefix(in.Head, "; ")
}

func swfIsComment(line []byte) bool {
	return bytes.HasPrefix(bytes.TrimPrefix(line, []byte(`"`)), []byte(";"))
}

// swfComment returns a comment's words, without the quotes and empty cells that
// a spreadsheet adds.
func swfComment(line []byte) string {
	if bare := bytes.TrimRight(line, ",;"); len(line)-len(bare) > 1 {
		line = bare
	}
	if bytes.HasPrefix(line, []byte(`"`)) {
		line = bytes.Trim(line, `"`)
	}
	return string(bytes.TrimLeft(line, "; \t"))
}

// scanSaved reads a line that has been through a spreadsheet: with commas or
// semicolons between the fields, quotes around them, or decimal commas.
func (r *swfRow) scanSaved(text []byte, in *table.Input) bool {
	line := strings.Trim(string(text), " \t,;")
	for _, delimiter := range " \t;," {
		cells, err := table.NewCSV(strings.NewReader(line), delimiter).Read()
		in.PointsInDoubt = delimiter == ';'
		if err == nil && len(cells) == len(r.values) && r.takeCells(cells, in) {
			return true
		}
	}
	return false
}

func (r *swfRow) takeCells(cells []string, in *table.Input) bool {
	for i, cell := range cells {
		var err error
		if r.values[i], err = in.Number(strings.TrimSpace(cell)); err != nil {
			return false
		}
	}
	return true
}

// swfIsTitle reports whether a line is words, and not a damaged job.
func swfIsTitle(line []byte) bool {
	words := bytes.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t,;\"", r) })
	numbers := 0
	for _, word := range words {
		if _, ok := swfNumber(word); ok {
			numbers++
		}
	}
	return 2*numbers <= len(words) && numbers < len(swfFields)/2
}
