package timeline

import (
	"slices"
	"strings"
	"unicode"
)

// Calendar is what is known in advance of owners' times. Appending one calendar
// to another joins them.
type Calendar []Schedule

// Schedule is the times that a calendar marks for one location.
type Schedule struct {
	// Location is as the calendar has it, and may be empty.
	Location string
	// Present is when an owner is surely there, and Away when one likely is not.
	Present, Away Spans
}

// For returns the part of the calendar that applies to one machine of a fleet:
// the schedules whose location names the machine or its room, and those whose
// location names no machine or room at all. A location may list several places,
// with commas or semicolons. Case, spaces and punctuation do not count.
func (c Calendar) For(machine string, fleet []string) Calendar {
	if len(c) == 0 {
		return nil
	}
	// isOwn has an entry for each place in the fleet.
	isOwn := map[string]bool{}
	for _, name := range append(slices.Clone(fleet), machine) {
		isOwn[foldPlace(name)], isOwn[foldPlace(Room(name))] = name == machine, name == machine
	}
	delete(isOwn, "")
	return slices.DeleteFunc(slices.Clone(c), func(s Schedule) bool {
		elsewhere := false
		places := strings.FieldsFunc(s.Location, func(r rune) bool { return r == ',' || r == ';' || r == '\n' })
		for _, place := range append(places, s.Location) {
			own, known := isOwn[foldPlace(place)]
			if own {
				return false
			}
			elsewhere = elsewhere || known
		}
		return elsewhere
	})
}

// foldPlace makes "Lab 3", "lab-3" and "LAB3" the same, but keeps "lab1-1"
// apart from "lab11".
func foldPlace(name string) string {
	var folded []rune
	parted := false
	for _, r := range name {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			parted = true
			continue
		}
		if n := len(folded); parted && n > 0 && unicode.IsDigit(r) && unicode.IsDigit(folded[n-1]) {
			folded = append(folded, '-')
		}
		folded, parted = append(folded, unicode.ToLower(r)), false
	}
	return string(folded)
}

// Times returns what all the schedules mark, wherever they are for. A time that
// is marked both ways is present.
func (c Calendar) Times() (present, away Spans) {
	for _, s := range c {
		present, away = append(present, s.Present...), append(away, s.Away...)
	}
	present = Merge(present)
	return present, Merge(away).Minus(present)
}
