package placement

import (
	"time"

	"sublet/internal/model/regress"
	"sublet/internal/model/timeline"
)

// WeekHours is the number of hours in a week, and of cells in a row of the grid.
const WeekHours = 7 * 24

// Row is one machine in the allocation tool of Hwang, Im, Jeong and Park (figure 5).
type Row struct {
	Name string
	// Busy is the chance of any use in each hour. Of an hour that has begun,
	// only the rest counts.
	Busy [WeekHours]float32
	Record
}

// Grid returns a row for each of the fleet's machines, in their order. The
// first hour begins at start, which is usually the start of the present hour.
func (f Fleet) Grid(start time.Time) []Row {
	var hours [WeekHours]*cutter
	for h := range hours {
		from := start.Add(time.Duration(h) * time.Hour)
		hours[h] = newCutter(f.Now, timeline.Span{Start: from, End: from.Add(time.Hour)})
	}
	rows := make([]Row, len(f.Machines))
	for i, c := range f.candidates() {
		rows[i].Name, rows[i].Record = c.Name, c.model.record
		for h, hour := range hours {
			rows[i].Busy[h] = float32(1 - c.free(hour.of(c.Room.zone)))
		}
	}
	return rows
}

// Record is how the last two weeks of a machine's history went.
type Record struct {
	// Hours counts those known to be busy or idle. With none, the ratios are 0.
	Hours int
	// Usage is the share of them that were busy, and HitRatio the share that were
	// forecast rightly at the start of their week.
	Usage, HitRatio float64
}

// keepRecords reads up to a week before the end, and stops at the start of each
// of the last two weeks to forecast it. It returns a record for each machine.
func (l *learner) keepRecords(trace timeline.Trace, end time.Time) []Record {
	records := make([]Record, len(trace))
	for _, start := range []time.Time{end.Add(-2 * timeline.Week), end.Add(-timeline.Week)} {
		l.advance(start)
		fleet, room := Fleet{Now: start, Machines: make([]Machine, len(trace))}, l.learned()
		for i, m := range trace {
			fleet.Machines[i] = StateAt(m, start, room)
		}
		for i, row := range fleet.Grid(start) {
			records[i].add(&row, trace[i], start)
		}
	}
	for i := range records {
		if r := &records[i]; r.Hours > 0 {
			r.Usage, r.HitRatio = r.Usage/float64(r.Hours), r.HitRatio/float64(r.Hours)
		}
	}
	return records
}

// add counts a week's busy hours and hits in the places of their ratios.
func (r *Record) add(forecast *Row, m timeline.Machine, start time.Time) {
	truth := newReader(m)
	for h, chance := range forecast.Busy {
		from := start.Unix() + 3600*int64(h)
		if s := truth.read(from, from+3600); s.present > 0 || s.known > 0.999 {
			r.Hours++
			r.Usage += regress.Indicator(s.present > 0)
			r.HitRatio += regress.Indicator((s.present > 0) == (chance >= 0.5))
		}
	}
}
