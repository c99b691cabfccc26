package workingset

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"sublet/internal/host/proc"
)

// mapping is one entry of /proc/PID/maps or smaps; see proc_pid_smaps(5).
type mapping struct {
	// span is in virtual pages, and offset is the page of the file at its start.
	span
	offset   int64
	readable bool
	device   string
	inode    uint64
	path     string

	// The rest is known only from smaps. Sizes are in pages.
	resident, anonymous int64
	// special marks a driver's memory, or memory that the process pages in by
	// itself. Reading either from outside may have effects.
	special bool
}

func (h *host) readMappings(p *heartbeat, pid int, name string) ([]mapping, error) {
	f, err := os.Open(proc.Of(pid).Path(name))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return parseMappings(p, f, h.pageSize)
}

func parseMappings(p *heartbeat, r io.Reader, pageSize int64) (all []mapping, err error) {
	lines := bufio.NewScanner(r)
	for lines.Scan() {
		key, value, _ := bytes.Cut(lines.Bytes(), []byte(" "))
		if bytes.HasSuffix(key, []byte(":")) {
			if len(all) > 0 {
				all[len(all)-1].setField(key, value, pageSize)
			}
			continue
		}
		if !p.beat() {
			return nil, outOfTime
		}
		m, err := parseMapping(lines.Text(), uint64(pageSize))
		if err != nil {
			return nil, err
		}
		all = append(all, m)
	}
	return all, lines.Err()
}

// parseMapping reads "START-END PERMISSIONS OFFSET DEVICE INODE PATH".
func parseMapping(line string, pageSize uint64) (mapping, error) {
	fields := append(strings.SplitN(line, " ", 6), "")
	ok := len(fields) >= 6
	number := func(text string, base int) uint64 {
		n, err := strconv.ParseUint(text, base, 64)
		ok = ok && err == nil
		return n
	}
	var m mapping
	if ok {
		start, end, _ := strings.Cut(fields[0], "-")
		m = mapping{
			span:     span{int64(number(start, 16) / pageSize), int64(number(end, 16) / pageSize)},
			readable: strings.HasPrefix(fields[1], "r"),
			offset:   int64(number(fields[2], 16) / pageSize),
			device:   fields[3],
			inode:    number(fields[4], 10),
			path:     strings.ReplaceAll(strings.TrimLeft(fields[5], " "), `\012`, "\n"),
		}
	}
	if !ok || m.pages() <= 0 {
		return mapping{}, fmt.Errorf("not a mapping: %q", line)
	}
	return m, nil
}

func (m *mapping) setField(key, value []byte, pageSize int64) {
	pages := func() int64 {
		kib, _ := strconv.ParseUint(string(bytes.Trim(value, " kB")), 10, 50)
		return int64(kib) << 10 / pageSize
	}
	switch string(key) {
	case "Rss:":
		m.resident = pages()
	case "Anonymous:":
		m.anonymous = pages()
	case "VmFlags:":
		for flag := range bytes.FieldsSeq(value) {
			switch string(flag) {
			case "io", "pf", "mm", "de", "ht", "um", "ui":
				m.special = true
			}
		}
	}
}
