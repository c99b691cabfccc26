package presence

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"time"

	"sublet/internal/format/fileio"
	"sublet/internal/format/table"
	"sublet/internal/model/timeline"
)

// The types of record in utmp(5).
const (
	wtmpRunLevel = 1
	wtmpBoot     = 2
	wtmpLogin    = 7
	wtmpLogout   = 8
	wtmpLastType = 9
)

// glibc writes records of 384 bytes where 32-bit programs share the file, as on
// x86-64, and of 400 with a 64-bit time elsewhere, as on arm64.
const (
	wtmpNarrow = 384
	wtmpWide   = 400
)

// seatedTerminal is a display, a seat or a virtual console.
var seatedTerminal = regexp.MustCompile(`^(:|seat|tty)\d`)

// wtmpRecord is the part of a struct utmp that shows presence.
type wtmpRecord struct {
	kind, pid         uint32
	terminal, account string
	at                time.Time
}

// decodeWtmp reports false for bytes that cannot be a record. It drops the
// microseconds, as last does.
func decodeWtmp(raw []byte) (wtmpRecord, bool) {
	little := binary.LittleEndian
	seconds, micros := uint64(little.Uint32(raw[340:])), uint64(little.Uint32(raw[344:]))
	if len(raw) == wtmpWide {
		seconds, micros = little.Uint64(raw[344:]), little.Uint64(raw[352:])
	}
	text := func(field []byte) string {
		field, _, _ = bytes.Cut(field, []byte{0})
		return string(field)
	}
	record := wtmpRecord{uint32(little.Uint16(raw)), little.Uint32(raw[4:]), text(raw[8:40]), text(raw[44:76]), time.Unix(int64(seconds), 0).UTC()}
	return record, record.kind <= wtmpLastType && micros < 1e6 && seconds < 1<<40
}

// wtmpSize returns the size of the records with which head begins, or zero.
func wtmpSize(head string) int {
	const enough = 3
	for _, size := range []int{wtmpNarrow, wtmpWide} {
		valid := 0
		for raw := range slices.Chunk([]byte(head[:len(head)/size*size]), size) {
			record, ok := decodeWtmp(raw)
			if !ok {
				valid = 0
				break
			}
			if record.at.Unix() > 0 {
				valid++
			}
			if valid == enough {
				break
			}
		}
		if valid > 0 {
			return size
		}
	}
	return 0
}

func sniffWtmp(in *table.Input) bool { return wtmpSize(in.Head) > 0 }

// wtmpReader tracks sessions by terminal. A session's line is the number of its record.
type wtmpReader struct {
	tracker
	// booting is set from a boot whose time is wrong until the next record whose time is not.
	booting bool
}

func readWtmp(in *table.Input, b *Builder) error {
	size := wtmpSize(in.Head)
	if size == 0 {
		return fmt.Errorf("%s: this is not a wtmp file of Linux; on its own machine, save the output of `last -F` instead", in.Name)
	}
	m, err := b.machine("")
	if err != nil {
		return err
	}
	if in.Zone == nil {
		in.Summary.Notef(noZoneNote)
	}
	r, raw := wtmpReader{tracker: newTracker(m)}, make([]byte, size)
	for number := 1; ; number++ {
		n, err := readFull(in, raw)
		if errors.Is(err, io.EOF) {
			if n > 0 {
				in.Skip(number, "a last record that is cut short")
			}
			r.finish()
			return nil
		}
		if err == nil {
			err = r.record(number, raw)
		}
		if err != nil {
			return fmt.Errorf("%s: record %d: %w", in.Name, number, fileio.ReadError(err))
		}
	}
}

// readFull is io.ReadFull, but keeps the end of a file apart from a damaged gzip
// stream, which that reports alike.
func readFull(r io.Reader, p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		var more int
		more, err = r.Read(p[n:])
		n += more
	}
	if n == len(p) {
		return n, nil
	}
	return n, err
}

func (r *wtmpReader) record(number int, raw []byte) error {
	record, ok := decodeWtmp(raw)
	if !ok {
		return fmt.Errorf("it is damaged; keep the records before it with `head -c %d`", (number-1)*len(raw))
	}
	r.booting = r.booting || record.kind == wtmpBoot
	if r.isMisdated(record) {
		r.builder.in.Skip(number, "records from before the clock was set")
		return nil
	}
	if err := r.builder.observe(record.at); err != nil {
		return err
	}
	if r.booting {
		r.booting = false
		r.boot(record.at)
	}
	level := byte(record.pid)
	switch {
	case record.terminal == "~" && record.account == "shutdown", record.kind == wtmpRunLevel && (level == '0' || level == '6'):
		r.shutDown(record.at)
	case record.kind == wtmpBoot:
	case record.kind == wtmpLogin && record.account != "":
		r.login(number, record)
	case record.kind == wtmpLogin, record.kind == wtmpLogout:
		if !r.close(record.terminal, record.at, r.addSession) {
			r.builder.in.Skip(number, "log-outs with no person's log-in before them")
		}
	default:
		r.builder.in.Skip(number, systemRecords)
	}
	return nil
}

// isMisdated reports whether a record is from before the clock was set. A machine with no
// battery for its clock boots in 1970, or on the day that its system was built. A log-in
// a few hours too early shows a clock set back.
func (r *wtmpReader) isMisdated(record wtmpRecord) bool {
	early := r.builder.latest.Sub(record.at)
	return table.CheckYear(record.at) != nil || r.booting && (early > timeline.Day || early > 0 && record.kind != wtmpLogin)
}

func (r *wtmpReader) login(number int, record wtmpRecord) {
	r.close(record.terminal, record.at, r.addUnclosed)
	r.power.logins = append(r.power.logins, record.at)
	if isService(r.builder.in, record.account) {
		r.builder.in.Skip(number, serviceLogins)
		return
	}
	if seatedTerminal.MatchString(record.terminal) {
		r.builder.seated++
	}
	r.open[record.terminal] = openSession{r.machineLog, number, record.at}
}

const (
	systemRecords = "run levels and other records of the system itself"
	noZoneNote    = "It names no time zone, so habits follow UTC; --tz names the machine's own."
)
