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

// maxNameBytes bounds the name of a machine or an image.
const maxNameBytes = 255

// CheckName reports whether a machine may have this name.
func CheckName(name string) error { return CheckNameOf("machine", name) }

// CheckNameOf is CheckName for any kind of thing, such as "image".
func CheckNameOf(kind, name string) error {
	switch {
	case len(name) > maxNameBytes:
		return fmt.Errorf("the %s name %.20q... is longer than %d bytes", kind, name, maxNameBytes)
	case !utf8.ValidString(name):
		return fmt.Errorf("the %s name %q is not UTF-8; save the file as UTF-8", kind, name)
	case strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf("the %s name %q holds a control character", kind, name)
	case name != strings.TrimSpace(name):
		return fmt.Errorf("the %s name %q begins or ends with a space", kind, name)
	}
	return nil
}
