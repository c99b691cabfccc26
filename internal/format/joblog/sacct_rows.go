package joblog

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"sublet/internal/format/table"
)

// sacctRows splits sacct's lines into the rows of a table.
type sacctRows struct {
	sacctLayout
	table         *jobTable
	cells, picked []string
	// partial is the start of a row whose free text has a line break, and partialLine its line.
	partial     string
	partialLine int
}

func (s *sacctRows) add(number int, text []byte) error {
	line := string(text)
	if s.partial != "" {
		line, number, s.partial = s.partial+" "+line, s.partialLine, ""
	}
	switch s.cells = s.split(line, s.cells[:0]); {
	case table.Blank(s.cells) || number == s.line || line == s.dashes:
		return nil
	case number < s.line:
		s.table.in.Skip(number, "lines above the table")
		return nil
	case slices.EqualFunc(s.cells, s.names, func(a, b string) bool { return table.FoldName(a) == table.FoldName(b) }):
		s.table.in.Skip(number, "repeats of the header")
		return nil
	case s.dashes != "":
		return s.addFixed(number, line)
	case len(s.cells) < len(s.names):
		return s.addShort(number, line)
	case len(s.cells) > len(s.names):
		if err := s.rejoin(); err != nil {
			return err
		}
	}
	return s.table.add(number, s.pick(s.cells))
}

// maxPartialRow bounds a row that runs over several lines.
const maxPartialRow = 64 << 10

// addShort takes a line with too few cells. sacct prints a line break as it is, so the
// line may be the start of a row that breaks in free text, or the rest of the last cell.
func (s *sacctRows) addShort(number int, line string) error {
	isFree := func(at int) bool { return at >= 0 && slices.Contains(sacctFreeText, s.table.Names[at]) }
	last := len(s.names) - 1
	if s.names[last] == "" {
		// With --parsable, each line ends in the delimiter.
		last--
	}
	isRow := sacctRowStart.MatchString(s.cells[0]) && len(s.cells) > 1 || slices.ContainsFunc(s.cells, sacctTime.MatchString)
	switch {
	case len(line) < maxPartialRow && (number == s.partialLine || isFree(len(s.cells)-1) && (isRow || !isFree(last))):
		s.partial, s.partialLine = line, number
	case isFree(last) && !isRow && number != s.partialLine && s.table.line > 0:
		s.table.in.Skip(number, "further lines of a job's name or comment")
	default:
		return s.cutShort()
	}
	return nil
}

var sacctRowStart = regexp.MustCompile(`^\d+[\d_+]*(\.\w+)?$`)

func (s *sacctRows) cutShort() error {
	return fmt.Errorf("the row has %d cells and the header %d; is it cut short?", len(s.cells), len(s.names))
}

func (s *sacctRows) pick(cells []string) []string {
	for i, at := range s.table.Index {
		s.picked[i] = table.CellAt(cells, at)
	}
	return s.picked
}

// isCut reports whether sacct has cut a value short to fit its column.
func isCut(cell string) bool { return strings.HasSuffix(cell, "+") }

func (s *sacctRows) addFixed(number int, line string) error {
	if _, aligned := s.splitFixed(line, nil); !aligned {
		return errors.New("the row does not line up with the dashes under the header" + sacctRemedy)
	}
	cells := s.pick(s.cells)
	if id := cells[jobID]; isCut(id) && !strings.ContainsAny(id, ".[") {
		cells[jobID] = ""
		if cells[jobRawID] == "" && !s.table.hasAny(jobUser, jobLimit, jobPartition) {
			return fmt.Errorf("sacct has cut the id %q short, so it may be a job or a step%s", id, sacctRemedy)
		}
	}
	if isCut(cells[jobUser]) || isCut(cells[jobGroup]) || isCut(cells[jobApplication]) || isCut(cells[jobPartition]) {
		s.table.in.Tally(number, "with a name that sacct cut short: names that begin alike count as one")
	}
	for _, column := range []int{jobLimit, jobCPU, jobAllocated, jobRequested} {
		if isCut(cells[column]) && !noValue(cells[column]) {
			s.table.in.Tally(number, "kept with unknown "+s.names[s.table.Index[column]]+", which sacct cut short")
			cells[column] = ""
		}
	}
	err := s.table.add(number, cells)
	if err != nil && strings.Contains(err.Error(), `+"`) {
		return fmt.Errorf("%w; sacct has cut it short%s", err, sacctRemedy)
	}
	return err
}

// maxShared is the most delimiters that are shared out between two cells.
const maxShared = 16

// candidates yields the row with its extra cells joined into one column of free
// text, or shared between two, as a constraint is with the submit line.
func (s *sacctRows) candidates(yield func([]string) bool) {
	var free []int
	for at, name := range s.table.Names {
		if slices.Contains(sacctFreeText, name) {
			free = append(free, at)
		}
	}
	join := func(cells []string, at, extra int) []string {
		return slices.Concat(cells[:at], []string{strings.Join(cells[at:at+extra+1], s.delimiter)}, cells[at+extra+1:])
	}
	extra := len(s.cells) - len(s.names)
	for i, first := range free {
		if !yield(join(s.cells, first, extra)) {
			return
		}
		for _, second := range free[i+1:] {
			for share := 1; share < extra && extra <= maxShared; share++ {
				if !yield(join(join(s.cells, first, share), second, extra-share)) {
					return
				}
			}
		}
	}
}

// rejoin repairs a row in which free text holds the delimiter. All the candidates
// that make sense must be the same job.
func (s *sacctRows) rejoin() error {
	var chosen []string
	var meaning record
	for joined := range s.candidates {
		switch record, err := s.table.parse(s.pick(joined)); {
		case errors.Is(err, table.ErrNoZone):
			return err
		case err != nil || record.submit.IsZero() || slices.Contains(record.remarks, unknownStateRemark):
		case chosen == nil:
			chosen, meaning = joined, record
		case record.job() != meaning.job() || record.user != meaning.user || record.group != meaning.group || record.partition != meaning.partition:
			return fmt.Errorf("a cell holds the delimiter %q, and it is not clear which%s", s.delimiter, sacctRemedy)
		}
	}
	if chosen == nil {
		return fmt.Errorf("the row has %d cells and the header only %d%s", len(s.cells), len(s.names), sacctRemedy)
	}
	s.cells = chosen
	return nil
}
