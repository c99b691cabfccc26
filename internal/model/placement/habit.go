package placement

import (
	"math"

	"sublet/internal/model/regress"
)

// The timescales at which habits are forgotten.
const (
	slow = iota
	fast
	timescales
)

const (
	// dayTypeHours are those of a weekday, and then those of a weekend day.
	dayTypeHours = 48
	// These are what a count keeps in a week: half-lives of 8 and 1.5 weeks.
	slowKeep, fastKeep = 0.917, 0.63
)

func dayTypeHour(hour int) int { return hour%24 + 24*(hour/(5*24)) }

// habit is how often something happens by the hour of the week. It is set against hours
// for a room, and for a machine against what its room's rate would have given. A count
// fades only when it is added to, so a gap forgets nothing.
type habit struct {
	week [WeekHours][timescales]regress.Tally
	// dayType and all are sums over week.
	dayType [dayTypeHours][timescales]regress.Tally
	all     [timescales]regress.Tally
}

func (b *habit) add(hour int, count, base float64) {
	cell, day := &b.week[hour], &b.dayType[dayTypeHour(hour)]
	for scale, keep := range [timescales]float64{slowKeep, fastKeep} {
		before := cell[scale]
		cell[scale].Add(keep, count, base)
		count, base := cell[scale].Count-before.Count, cell[scale].Base-before.Base
		day[scale].Add(1, count, base)
		b.all[scale].Add(1, count, base)
	}
}

// roomRates returns a room's rate in an hour, from ever narrower evidence: its
// type of day, that of late, and its day of the week.
func (b *habit) roomRates(hour int) (rates [3]float64) {
	const unknownRate = 0.1
	day, week := &b.dayType[dayTypeHour(hour)], &b.week[hour]
	rates[0] = day[slow].Rate(b.all[slow].Rate(unknownRate, 1), 0.5)
	rates[1] = day[fast].Rate(rates[0], 2)
	weekday := week[slow].Rate(rates[0], 2)
	rates[2] = rates[1] * weekday / rates[0]
	return rates
}

// share returns a machine's rate over its room's.
func (b *habit) share() float64 { return b.all[slow].Rate(1, 1) }

// shareAt is a quick form of share for one hour of the day.
func (b *habit) shareAt(hour int) float64 {
	return b.dayType[dayTypeHour(hour)][slow].Rate(b.all[fast].Rate(b.share(), 2), 3)
}

// habitFeatures describe a machine's habit in one hour. The first is the logarithm of
// its usual rate, and each of the others corrects that.
type habitFeatures [11]float64

// roomLogRates holds the logarithms of roomRates for each hour.
type roomLogRates [WeekHours][3]float64

func (b *habit) roomLogRates() *roomLogRates {
	var all roomLogRates
	for hour := range all {
		for i, rate := range b.roomRates(hour) {
			all[hour][i] = math.Log(rate)
		}
	}
	return &all
}

// habitFeatures describes each hour of a machine's week, given its room's.
func (b *habit) habitFeatures(room *roomLogRates, all *[WeekHours]habitFeatures) {
	share := b.share()
	late := b.all[fast].Rate(share, 2)
	shareLog, lateLog := math.Log(share), math.Log(late/share)
	var day, dayLog, lateDayLog [dayTypeHours]float64
	for h := range day {
		before, after := h/24*24+(h+23)%24, h/24*24+(h+1)%24
		smooth := func(scale int) regress.Tally {
			return smoothed(b.dayType[before][scale], b.dayType[h][scale], b.dayType[after][scale])
		}
		day[h] = smooth(slow).Rate(share, 2)
		lateDay := day[h] * late / share
		dayLog[h], lateDayLog[h] = math.Log(day[h]/share), math.Log(smooth(fast).Rate(lateDay, 3)/lateDay)
	}
	for hour := range all {
		h, r := dayTypeHour(hour), &room[hour]
		week := smoothed(b.week[(hour+WeekHours-1)%WeekHours][slow], b.week[hour][slow], b.week[(hour+1)%WeekHours][slow])
		weekLog := math.Log(week.Rate(day[h], 3) / day[h])
		usual := r[2] + shareLog + lateLog + dayLog[h] + lateDayLog[h]/2 + weekLog
		all[hour] = habitFeatures{
			usual, 1, max(0, usual+3), min(0, usual+5),
			r[1] - r[0], r[2] - r[1],
			shareLog, lateLog, dayLog[h], lateDayLog[h], weekLog,
		}
	}
}

// smoothed counts the hours on either side of one at half their weight.
func smoothed(before, at, after regress.Tally) regress.Tally {
	return regress.Tally{Count: at.Count + (before.Count+after.Count)/2, Base: at.Base + (before.Base+after.Base)/2}
}

// recentRatios counts recent returns against those that the habit expected, with
// half-lives of 3 hours, a day and 4 days.
type recentRatios [3]regress.Tally

func recentKeeps() [3]float64 { return [...]float64{0.794, 0.9715, 0.9928} }

func (s *recentRatios) add(returns, expected float64) {
	for i, keep := range recentKeeps() {
		s[i].Add(keep, returns, expected)
	}
}

func (s *recentRatios) logs() (logs [3]float64) {
	for i, t := range s {
		logs[i] = math.Log(t.Rate(1, 1))
	}
	return logs
}
