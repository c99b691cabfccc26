package format

import (
	"errors"
	"io"
	"regexp"
	"strings"
	"sync"
)

// lazyPattern compiles a large pattern when it is first used, which in an agent
// is never.
func lazyPattern(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

func readFailure(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the compressed file is cut short")
	}
	return cause(err)
}

// formulaStarts are the characters that make a spreadsheet run a cell.
const formulaStarts = "=+-@"

// AsText puts an apostrophe before a cell that a spreadsheet would run.
func AsText(cell string) string {
	if looksLikeFormula(cell) {
		return "'" + cell
	}
	return cell
}

// fromText undoes AsText.
func fromText(cell string) string {
	if looksLikeFormula(cell) {
		return strings.TrimPrefix(cell, "'")
	}
	return cell
}

func looksLikeFormula(cell string) bool {
	return strings.IndexAny(strings.TrimLeft(cell, "'"), formulaStarts) == 0
}
