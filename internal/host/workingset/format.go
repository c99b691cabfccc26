package workingset

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"os"

	"sublet/internal/host/atomicfile"
)

// A snapshot file is the magic line, a version, the body compressed with
// DEFLATE, and a CRC-32 of all that. Version and CRC are 32 bits, big-endian.
const (
	magic   = "sublet snapshot\n"
	version = 1

	// maxBody bounds the body, before compression and after.
	maxBody    = 64 << 20
	maxRecords = 1 << 20
	maxSkips   = 64
	// maxBytes bounds the memory that a snapshot may describe.
	maxBytes = 1 << 50
)

var errNotSnapshot = errors.New("not a sublet snapshot")

// Save writes the snapshot to a file that only this user may read. If it
// fails, whatever was at the path is still there.
func (s *Snapshot) Save(path string) error {
	if err := replaceFile(path, s.Encode()); err != nil {
		return fmt.Errorf("save snapshot %s: %w", path, withoutPath(err))
	}
	return nil
}

// Load reads a file that Save wrote.
func Load(path string) (*Snapshot, error) {
	s, err := load(path)
	if err != nil {
		return nil, fmt.Errorf("load snapshot %s: %w", path, withoutPath(err))
	}
	return s, nil
}

// Encode returns what Save would write.
func (s *Snapshot) Encode() []byte { return seal(s.body()) }

func load(path string) (*Snapshot, error) {
	// The check comes before the open, which would wait for ever on a FIFO.
	if info, err := os.Stat(path); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, errNotSnapshot
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return Decode(f)
}

// Decode is Load for a file that is already open.
func Decode(r io.Reader) (*Snapshot, error) {
	head := make([]byte, len(magic)+4)
	_, err := io.ReadFull(r, head)
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, err
	}
	if string(head[:len(magic)]) != magic {
		return nil, errNotSnapshot
	}
	if v := binary.BigEndian.Uint32(head[len(magic):]); v > version {
		return nil, fmt.Errorf("written by a newer sublet (format %d, and this one reads %d): upgrade, or take a new snapshot", v, version)
	}
	body, err := unseal(head, r)
	if err != nil {
		return nil, damaged(err)
	}
	s, err := parseBody(body)
	if err != nil {
		return nil, damaged(err)
	}
	return s, nil
}

func damaged(cause error) error { return fmt.Errorf("damaged (%w): take a new snapshot", cause) }

func seal(body []byte) []byte {
	out := bytes.NewBuffer(binary.BigEndian.AppendUint32([]byte(magic), version))
	// Neither a valid level nor writing to memory can fail.
	w, _ := flate.NewWriter(out, flate.BestSpeed)
	_, _ = w.Write(body)
	_ = w.Close()
	return binary.BigEndian.AppendUint32(out.Bytes(), crc32.ChecksumIEEE(out.Bytes()))
}

func unseal(head []byte, r io.Reader) ([]byte, error) {
	rest, err := readLimited(r)
	if err != nil {
		return nil, err
	}
	end := len(rest) - crc32.Size
	if end < 0 || crc32.Update(crc32.ChecksumIEEE(head), crc32.IEEETable, rest[:end]) != binary.BigEndian.Uint32(rest[end:]) {
		return nil, errors.New("the checksum does not match")
	}
	return readLimited(flate.NewReader(bytes.NewReader(rest[:end])))
}

func readLimited(r io.Reader) ([]byte, error) {
	b, err := io.ReadAll(io.LimitReader(r, maxBody+1))
	if len(b) > maxBody {
		return nil, fmt.Errorf("larger than the limit of %d MiB", maxBody>>20)
	}
	return b, err
}

func (s *Snapshot) body() []byte {
	b := appendText(nil, s.boot)
	b = appendNumbers(b, uint64(s.pageSize), uint64(s.processes), uint64(len(s.skipped)))
	for _, skip := range s.skipped {
		b = appendText(appendText(b, skip.Reason), skip.Example[:min(len(skip.Example), maxPath)])
		b = appendNumbers(b, uint64(skip.Count), uint64(skip.Bytes))
	}
	for _, record := range s.records {
		b = append(appendNumbers(b, uint64(len(record))), record...)
	}
	return b
}

func parseBody(body []byte) (*Snapshot, error) {
	d := decoder{rest: body}
	s := &Snapshot{
		boot:      d.text("boot id", maxName),
		pageSize:  int64(d.number("page size", 1<<20)),
		processes: int(d.number("count of processes", math.MaxInt32)),
	}
	d.require(s.pageSize >= 4096 && s.pageSize&(s.pageSize-1) == 0, "page size")
	for range d.number("count of skips", maxSkips) {
		s.skipped = append(s.skipped, Skip{
			Reason:  d.text("skip", maxName),
			Example: d.text("skip", maxPath),
			Count:   int(d.number("skip", math.MaxInt32)),
			Bytes:   int64(d.number("skip", math.MaxInt64)),
		})
	}
	for d.more() {
		record := d.bytes("length", maxBody)
		p, err := decodePart(record)
		if err != nil {
			return nil, fmt.Errorf("record %d: %w", len(s.records)+1, err)
		}
		s.add(record, p)
		d.require(len(s.records) <= maxRecords && s.pages <= maxBytes/s.pageSize, "total size")
	}
	return s, d.finish()
}

// replaceFile swaps in a complete new file. It refuses to replace anything but
// an ordinary file, so that root cannot lose /dev/null to a mistyped command.
func replaceFile(path string, data []byte) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return errors.New("not an ordinary file")
	}
	return atomicfile.Write(path, 0o600, func(draft *os.File) error {
		_, err := draft.Write(data)
		return err
	})
}

// withoutPath drops a path that the message already has, or a temporary one.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
