package table

import (
	"maps"
	"slices"
	"strings"
	"time"
)

// Unit is how a header may end, as in "Run time (min)".
type Unit[T any] struct {
	endings string
	unit    T
}

// LengthEndings are the units of a length of time.
var LengthEndings = []Unit[time.Duration]{
	{"s sec secs seconds", time.Second}, {"min mins minutes", time.Minute}, {"h hr hrs hours", time.Hour}, {"ms", time.Millisecond},
}

// MemoryEndings are the units of memory, in KB.
var MemoryEndings = []Unit[float64]{{"kb kib", 1}, {"mb mib", 1 << 10}, {"gb gib", 1 << 20}, {"bytes", 1.0 / 1024}}

// WithUnits returns a column that goes by each name, alone or with a unit.
func WithUnits[T any](units []Unit[T], names ...string) Column {
	var all Column
	for _, name := range names {
		all = append(all, name)
		for _, unit := range units {
			for ending := range strings.FieldsSeq(unit.endings) {
				all = append(all, name+"_"+ending)
			}
		}
	}
	return all
}

// ColumnUnit returns the unit that --columns names, as in run_min=Dauer, or else
// the one that the header does.
func ColumnUnit[T any](in *Input, header string, wanted Column, units []Unit[T]) (unit T, found bool) {
	for _, key := range slices.Sorted(maps.Keys(in.Columns)) {
		if unit, found = unitOf(FoldName(key), wanted, units); found && wanted.GoesBy(key) {
			return unit, true
		}
	}
	return unitOf(header, wanted, units)
}

// unitOf returns the unit that a folded header ends in. The longest ending
// counts, since "hours" also ends in "s". A single letter is a unit only after
// a name that the column goes by.
func unitOf[T any](header string, wanted Column, units []Unit[T]) (unit T, found bool) {
	longest := 0
	for _, candidate := range units {
		for ending := range strings.FieldsSeq(candidate.endings) {
			name, ends := strings.CutSuffix(header, ending)
			if ends && len(ending) > longest && (len(ending) > 2 || slices.Contains([]string{"kb", "mb", "gb"}, ending) || wanted.GoesBy(name)) {
				unit, longest = candidate.unit, len(ending)
			}
		}
	}
	return unit, longest > 0
}
