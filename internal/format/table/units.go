package table

import (
	"maps"
	"slices"
	"strings"
	"time"
)

// Units are the ways in which a header may end, as in "Run time (min)".
type Units[T any] []struct {
	endings string
	unit    T
}

// LengthUnits are the units of a length of time.
var LengthUnits = Units[time.Duration]{
	{"s sec secs seconds", time.Second}, {"min mins minutes", time.Minute}, {"h hr hrs hours", time.Hour}, {"ms", time.Millisecond},
}

// MemoryUnits are the units of memory, in KB.
var MemoryUnits = Units[float64]{{"kb kib", 1}, {"mb mib", 1 << 10}, {"gb gib", 1 << 20}, {"bytes", 1.0 / 1024}}

// Column returns a column that goes by each name, alone or with a unit.
func (units Units[T]) Column(names ...string) Column {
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

// Find returns the unit that --columns names, as in run_min=Dauer, or else
// the one that the header does.
func (units Units[T]) Find(in *Input, header string, wanted Column) (unit T, found bool) {
	for _, key := range slices.Sorted(maps.Keys(in.Columns)) {
		if unit, found = units.suffix(FoldName(key), wanted); found && wanted.GoesBy(key) {
			return unit, true
		}
	}
	return units.suffix(header, wanted)
}

// suffix returns the unit that a folded header ends in. The longest ending
// counts, since "hours" also ends in "s". A single letter is a unit only after
// a name that the column goes by.
func (units Units[T]) suffix(header string, wanted Column) (unit T, found bool) {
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
