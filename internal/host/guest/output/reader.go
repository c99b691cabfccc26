package output

import (
	"fmt"
	"io"
	"os"
)

// Reader reads a log, also while it is written.
type Reader struct {
	log    string
	offset int64
}

// NewReader returns a reader at the beginning of a log, which need not exist yet.
func NewReader(log string) *Reader { return &Reader{log: log} }

// WriteTo copies what is new since the last call. A line stands in for any part that the
// log does not hold.
func (r *Reader) WriteTo(w io.Writer) (written int64, err error) {
	for _, s := range segments(r.log) {
		n, err := r.copySegment(w, s)
		written += n
		if err != nil && !missing(err) {
			return written, err
		}
	}
	return written, nil
}

func (r *Reader) copySegment(w io.Writer, s segment) (int64, error) {
	file, err := os.Open(s.path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	var said int
	if lost := s.offset - r.offset; lost > 0 {
		if said, err = io.WriteString(w, "\n"+remark(fmt.Sprintf("%d bytes of output are left out here", lost))); err != nil {
			return int64(said), err
		}
		r.offset = s.offset
	}
	if _, err := file.Seek(r.offset-s.offset, io.SeekStart); err != nil {
		return int64(said), err
	}
	n, err := io.Copy(w, file)
	r.offset += n
	return int64(said) + n, err
}
