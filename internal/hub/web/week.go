package web

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"sublet/internal/hub"
	"sublet/internal/hubapi"
	"sublet/internal/model/placement"
)

const (
	rowsPerPage = 100
	// shortName is how many letters fit the first column at its usual width.
	shortName = 13
)

// shadeFrom is the chance of use at which each shade begins. The hours of the
// first two are those that count toward a free run.
var shadeFrom = [...]float32{0, 0.05, hub.LikelyFree, 0.4, 0.7}

type weekPage struct {
	Admin bool
	Setup setup
	// Machines counts the whole fleet, seen or not.
	Machines int
	Room     string
	Rooms    []string
	Zone     *time.Location
	Days     []day
	Hours    []hour
	// Sorted is the hour that the rows are sorted by, if any.
	Sorted *hour
	// Midnights is a path with a line at the start of each day.
	Midnights string
	Legend    []string
	Rows      []weekRow
	// Means is set if a row stands for a whole room.
	Means bool
	// LongNames asks for a wider first column.
	LongNames bool
	Pager     pager
}

// hour is one column of the grid.
type hour struct {
	Index int
	// At is its start as a query has it, and Label as people read it.
	At, Label, Link string
	// Tick is what the axis shows there, if anything.
	Tick string
}

// day is a heading, placed as a share of the grid's width.
type day struct{ X, Label string }

// weekRow draws its 168 cells with one path for each shade, so that a page of rows
// takes a few thousand elements, and not tens of thousands.
type weekRow struct {
	hubapi.Row
	Shades [len(shadeFrom)]string
	// Percents are the cells' chances, for the script to read out.
	Percents string
	Bars     []bar
}

// bar marks reserved hours, as shares of the row's width.
type bar struct {
	hubapi.Booked
	X, Width string
}

func showWeek(req *pageRequest) (err error) {
	query := hub.GridQuery{Room: req.r.Form.Get("room"), Limit: rowsPerPage}
	if query.SortBy, err = req.instant("sort"); err != nil {
		return err
	}
	if query.Offset, err = req.offset(rowsPerPage); err != nil {
		return err
	}
	grid, err := req.hub.Grid(req.r.Context(), req.caller, query)
	if last := lastOffset(grid.Total, rowsPerPage); err == nil && query.Offset > last {
		query.Offset = last
		grid, err = req.hub.Grid(req.r.Context(), req.caller, query)
	}
	if err != nil {
		return err
	}
	page := weekPage{
		Admin: req.caller.Role == hubapi.Admin, Setup: req.setup(), Room: query.Room, Zone: grid.Start.Location(),
		Legend: legend(), Pager: req.pager(query.Offset, rowsPerPage, grid.Total),
	}
	if page.Rooms, page.Machines, err = req.rooms(); err != nil {
		return err
	}
	page.layOut(grid.Start, query.SortBy)
	for _, row := range grid.Rows {
		page.Rows = append(page.Rows, draw(row))
		page.Means = page.Means || row.Name == ""
		page.LongNames = page.LongNames || len(cmp.Or(row.Name, row.Room)) > shortName
	}
	return req.render(http.StatusOK, "week", "The week ahead", page)
}

// rooms returns the rooms that the caller can ask for by name, and the fleet's size.
func (req *pageRequest) rooms() (names []string, machines int, err error) {
	list, err := req.hub.Machines(req.caller, hub.Page{Limit: 1})
	for _, room := range list.Rooms {
		machines += room.Machines
		if room.Name != "" {
			names = append(names, room.Name)
		}
	}
	return names, machines, err
}

// layOut makes the columns. It goes by the local clock, on which a day may have
// 23 or 25 hours.
func (p *weekPage) layOut(start, sortBy time.Time) {
	var dayStarts []int
	for i := range placement.WeekHours {
		at := start.Add(time.Duration(i) * time.Hour)
		column := hour{Index: i, At: stamp(at), Label: at.Format(dayAndTime), Link: link("/", url.Values{"room": {p.Room}, "sort": {stamp(at)}})}
		if at.Hour()%6 == 0 && i < placement.WeekHours-2 {
			column.Tick = strconv.Itoa(at.Hour())
		}
		if i == 0 || at.Day() != at.Add(-time.Hour).Day() {
			dayStarts = append(dayStarts, i)
			p.Midnights += fmt.Sprintf("M%d 0v1", i)
		}
		p.Hours = append(p.Hours, column)
	}
	for n, from := range dayStarts {
		// These are the hours that a heading takes where the grid is narrowest.
		const roomForName, roomForDate = 9, 14
		hours, layout := slices.Concat(dayStarts, []int{placement.WeekHours})[n+1]-from, "Mon 2"
		if hours < roomForDate {
			layout = "Mon"
		}
		if hours >= roomForName {
			p.Days = append(p.Days, day{shareOfWeek(from), start.Add(time.Duration(from) * time.Hour).Format(layout)})
		}
	}
	if !sortBy.IsZero() {
		p.Sorted = &p.Hours[max(0, sortBy.Sub(start)/time.Hour)]
	}
}

func shareOfWeek(hours int) string {
	return fmt.Sprintf("%.3f%%", 100*float64(hours)/placement.WeekHours)
}

func shadeOf(chance float32) int {
	shade := len(shadeFrom) - 1
	for shade > 0 && chance < shadeFrom[shade] {
		shade--
	}
	return shade
}

func legend() []string {
	var labels []string
	for i, from := range shadeFrom {
		to := slices.Concat(shadeFrom[:], []float32{1})[i+1]
		labels = append(labels, fmt.Sprintf("%.0f–%.0f%%", 100*from, 100*to))
	}
	return labels
}

func draw(row hubapi.Row) weekRow {
	drawn := weekRow{Row: row}
	percents := make([]string, len(row.Busy))
	from := 0
	for i, chance := range row.Busy {
		percents[i] = strconv.Itoa(int(100*chance + 0.5))
		if shade := shadeOf(chance); i+1 == len(row.Busy) || shadeOf(row.Busy[i+1]) != shade {
			drawn.Shades[shade] += fmt.Sprintf("M%d 0H%dV1H%dz", from, i+1, from)
			from = i + 1
		}
	}
	drawn.Percents = strings.Join(percents, " ")
	for _, booked := range row.Booked {
		drawn.Bars = append(drawn.Bars, bar{booked, shareOfWeek(booked.From), shareOfWeek(booked.To - booked.From)})
	}
	return drawn
}
