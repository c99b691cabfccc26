// Package text turns a file's bytes into text, for every reader in the program.
package text

import (
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader gives UTF-8, or UTF-16 with a byte-order mark, as UTF-8 with no mark, in
// which each line ends with LF.
func NewReader(r io.Reader) io.Reader {
	return &lineEnds{Reader: transform.NewReader(r, unicode.BOMOverride(transform.Nop))}
}

// lineEnds turns CR and CRLF into LF.
type lineEnds struct {
	io.Reader
	afterCR bool
}

func (r *lineEnds) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	kept := p[:0]
	for _, b := range p[:n] {
		switch {
		case b == '\r':
			kept = append(kept, '\n')
		case b != '\n' || !r.afterCR:
			kept = append(kept, b)
		}
		r.afterCR = b == '\r'
	}
	return len(kept), err
}
