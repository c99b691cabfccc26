package workingset

import (
	"encoding/binary"
	"fmt"
)

func appendNumbers(b []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		b = binary.AppendUvarint(b, n)
	}
	return b
}

func appendText(b []byte, text string) []byte {
	return append(appendNumbers(b, uint64(len(text))), text...)
}

// appendSpans stores a count, and then the gap before each span and its length.
func appendSpans(b []byte, s spans) []byte {
	b = appendNumbers(b, uint64(len(s)))
	var end int64
	for _, one := range s {
		b = appendNumbers(b, uint64(one.start-end), uint64(one.pages()))
		end = one.end
	}
	return b
}

// decoder reads what the append functions wrote. After its first error it
// returns zero values, so a caller checks once, with finish.
type decoder struct {
	rest []byte
	err  error
}

func (d *decoder) require(ok bool, what string) bool {
	if !ok && d.err == nil {
		d.err = fmt.Errorf("bad %s", what)
	}
	return d.err == nil
}

func (d *decoder) more() bool { return d.err == nil && len(d.rest) > 0 }

func (d *decoder) finish() error {
	d.require(len(d.rest) == 0, "length")
	return d.err
}

func (d *decoder) number(what string, limit uint64) uint64 {
	v, n := binary.Uvarint(d.rest)
	if !d.require(n > 0 && v <= limit, what) {
		return 0
	}
	d.rest = d.rest[n:]
	return v
}

func (d *decoder) signed(what string) int64 {
	v, n := binary.Varint(d.rest)
	if !d.require(n > 0, what) {
		return 0
	}
	d.rest = d.rest[n:]
	return v
}

// bytes returns a slice of the input, not a copy.
func (d *decoder) bytes(what string, limit uint64) []byte {
	n := d.number(what, limit)
	if !d.require(n <= uint64(len(d.rest)), what) {
		return nil
	}
	b := d.rest[:n]
	d.rest = d.rest[n:]
	return b
}

func (d *decoder) text(what string, limit uint64) string { return string(d.bytes(what, limit)) }

// spans returns a set that is not empty.
func (d *decoder) spans() spans {
	const what = "range of pages"
	count := d.number(what, uint64(len(d.rest)/2))
	d.require(count > 0, what)
	var s spans
	var end int64
	for range count {
		gap, length := int64(d.number(what, maxPage)), int64(d.number(what, maxPage))
		if !d.require((gap > 0 || s == nil) && length > 0 && end+gap+length <= maxPage, what) {
			return nil
		}
		end += gap + length
		s = append(s, span{end - length, end})
	}
	return s
}
