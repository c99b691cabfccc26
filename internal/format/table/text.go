package table

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// formulaStarts are the characters that make a spreadsheet run a cell.
const formulaStarts = "=+-@"

// AsText puts an apostrophe before a cell that a spreadsheet would run.
func AsText(cell string) string {
	if looksLikeFormula(cell) {
		return "'" + cell
	}
	return cell
}

// FromText undoes AsText.
func FromText(cell string) string {
	if looksLikeFormula(cell) {
		return strings.TrimPrefix(cell, "'")
	}
	return cell
}

func looksLikeFormula(cell string) bool {
	return strings.IndexAny(strings.TrimLeft(cell, "'"), formulaStarts) == 0
}

// MaxNameBytes bounds the name of a machine or an image.
const MaxNameBytes = 255

// CheckName reports whether a machine may have this name.
func CheckName(name string) error {
	switch {
	case len(name) > MaxNameBytes:
		return fmt.Errorf("the machine name %.20q... is longer than %d bytes", name, MaxNameBytes)
	case !utf8.ValidString(name):
		return fmt.Errorf("the machine name %q is not UTF-8; save the file as UTF-8", name)
	case strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf("the machine name %q holds a control character", name)
	case name != strings.TrimSpace(name):
		return fmt.Errorf("the machine name %q begins or ends with a space", name)
	}
	return nil
}
