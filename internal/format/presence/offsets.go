package presence

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"time"
)

// offsetSeen is the UTC offset with which one instant was written.
type offsetSeen struct {
	unix    int64
	seconds int32
}

func offsetAt(t time.Time) offsetSeen {
	_, seconds := t.Zone()
	return offsetSeen{t.Unix(), int32(seconds)}
}

// minOffsetLife is how long an offset must hold, on average, for a file to be
// in one zone. The shortest real seasons last about a month.
const minOffsetLife = 20 * 24 * 60 * 60

// Zone returns the local time that the file's own offsets show. Each change of
// offset takes effect at the first row that starts with the new one, so the zone
// tells nothing of the future. A file that mixes zones is an error.
func (f SpanFile) Zone() (*time.Location, error) {
	if len(f.offsets) == 0 {
		return time.UTC, nil
	}
	seen := slices.Clone(f.offsets)
	slices.SortFunc(seen, func(a, b offsetSeen) int {
		return cmp.Or(cmp.Compare(a.unix, b.unix), cmp.Compare(a.seconds, b.seconds))
	})
	length := seen[len(seen)-1].unix - seen[0].unix
	seen = slices.CompactFunc(seen, func(a, b offsetSeen) bool { return a.seconds == b.seconds })
	if changes := int64(len(seen) - 1); changes > min(2+length/minOffsetLife, 250) {
		return nil, fmt.Errorf("%s: its times have UTC offsets from more than one zone; name the owners' zone with --tz", f.Name)
	}
	return time.LoadLocationFromTZData("the trace's own offsets", zoneData(seen))
}

// zoneData encodes offsets as a version 2 zone file (RFC 8536), which is the
// only way to give a time.Location more than one.
func zoneData(changes []offsetSeen) []byte {
	header := func(data []byte, n, nameBytes int) []byte {
		data = append(append(data, "TZif2"...), make([]byte, 15)...)
		for _, count := range []int{0, 0, 0, n, n, nameBytes} {
			data = binary.BigEndian.AppendUint32(data, uint32(count))
		}
		return data
	}
	// The block for readers of version 1 is left empty.
	data := header(header(nil, 0, 0), len(changes), 1)
	for _, change := range changes {
		data = binary.BigEndian.AppendUint64(data, uint64(change.unix))
	}
	for i := range changes {
		data = append(data, byte(i))
	}
	for _, change := range changes {
		data = append(binary.BigEndian.AppendUint32(data, uint32(change.seconds)), 0, 0)
	}
	return append(data, 0)
}
