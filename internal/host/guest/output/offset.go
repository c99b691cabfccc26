package output

// NewReaderAt returns a reader that goes on where another had reached an Offset.
func NewReaderAt(log string, offset int64) *Reader { return &Reader{log, offset} }

// Offset returns how far into the job's output the reader has come.
func (r *Reader) Offset() int64 { return r.offset }
