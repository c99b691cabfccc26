package placement

import "math"

// tally is a fading count of what happened, and of what it is set against:
// hours for a room, and for a machine what its room's rate would have given.
type tally struct{ count, base float64 }

func (t *tally) add(keep, count, base float64) {
	// The last term keeps a count that only fades out of the subnormal numbers,
	// on which processors are slow.
	t.count, t.base = t.count*keep+count+1e-30, t.base*keep+base+1e-30
}

// rate returns count over base, as if there had been firmness more events at
// the prior rate. That is the mean under a gamma prior.
func (t tally) rate(prior, firmness float64) float64 {
	return prior * (t.count + firmness) / (t.base*prior + firmness)
}

// The paces at which habits are forgotten.
const (
	slow = iota
	fast
	paces
)

const (
	// dayTypeHours are those of a weekday, and then those of a weekend day.
	dayTypeHours = 48
	// These are what a count keeps in a week: half-lives of 8 and 1.5 weeks.
	slowKeep, fastKeep = 0.917, 0.63
)

func dayTypeHour(hour int) int { return hour%24 + 24*(hour/(5*24)) }

// habit is how often something happens by the hour of the week. A count fades
// only when it is added to, so a gap forgets nothing.
type habit struct {
	week [WeekHours][paces]tally
	// dayType and all are sums over week.
	dayType [dayTypeHours][paces]tally
	all     [paces]tally
}

func (b *habit) add(hour int, count, base float64) {
	cell, day := &b.week[hour], &b.dayType[dayTypeHour(hour)]
	for pace, keep := range [paces]float64{slowKeep, fastKeep} {
		before := cell[pace]
		cell[pace].add(keep, count, base)
		count, base := cell[pace].count-before.count, cell[pace].base-before.base
		day[pace].add(1, count, base)
		b.all[pace].add(1, count, base)
	}
}

// roomRates returns a room's rate in an hour, from ever narrower evidence: its
// type of day, that of late, and its day of the week.
func (b *habit) roomRates(hour int) (rates [3]float64) {
	const unknownRate = 0.1
	day, week := &b.dayType[dayTypeHour(hour)], &b.week[hour]
	rates[0] = day[slow].rate(b.all[slow].rate(unknownRate, 1), 0.5)
	rates[1] = day[fast].rate(rates[0], 2)
	weekday := week[slow].rate(rates[0], 2)
	rates[2] = rates[1] * weekday / rates[0]
	return rates
}

// share returns a machine's rate over its room's.
func (b *habit) share() float64 { return b.all[slow].rate(1, 1) }

// shareAt is a quick form of share for one hour of the day.
func (b *habit) shareAt(hour int) float64 {
	return b.dayType[dayTypeHour(hour)][slow].rate(b.all[fast].rate(b.share(), 2), 3)
}

// traits is what the model is told of a machine's habit in one hour. The first
// is the logarithm of its usual rate, and each of the others corrects that.
type traits [11]float64

// roomTraits holds the logarithms of roomRates for each hour.
type roomTraits [WeekHours][3]float64

func (b *habit) roomTraits() *roomTraits {
	var all roomTraits
	for hour := range all {
		for i, rate := range b.roomRates(hour) {
			all[hour][i] = math.Log(rate)
		}
	}
	return &all
}

// traits describes each hour of a machine's week, given its room's.
func (b *habit) traits(room *roomTraits, all *[WeekHours]traits) {
	share := b.share()
	late := b.all[fast].rate(share, 2)
	shareLog, lateLog := math.Log(share), math.Log(late/share)
	var day, dayLog, lateDayLog [dayTypeHours]float64
	for h := range day {
		before, after := h/24*24+(h+23)%24, h/24*24+(h+1)%24
		smooth := func(pace int) tally { return blur(b.dayType[before][pace], b.dayType[h][pace], b.dayType[after][pace]) }
		day[h] = smooth(slow).rate(share, 2)
		lateDay := day[h] * late / share
		dayLog[h], lateDayLog[h] = math.Log(day[h]/share), math.Log(smooth(fast).rate(lateDay, 3)/lateDay)
	}
	for hour := range all {
		h, r := dayTypeHour(hour), &room[hour]
		week := blur(b.week[(hour+WeekHours-1)%WeekHours][slow], b.week[hour][slow], b.week[(hour+1)%WeekHours][slow])
		weekLog := math.Log(week.rate(day[h], 3) / day[h])
		usual := r[2] + shareLog + lateLog + dayLog[h] + lateDayLog[h]/2 + weekLog
		all[hour] = traits{
			usual, 1, max(0, usual+3), min(0, usual+5),
			r[1] - r[0], r[2] - r[1],
			shareLog, lateLog, dayLog[h], lateDayLog[h], weekLog,
		}
	}
}

// blur counts the hours on either side of one at half their weight.
func blur(before, at, after tally) tally {
	return tally{at.count + (before.count+after.count)/2, at.base + (before.base+after.base)/2}
}

// surprise counts recent returns against those that the habit expected, with
// half-lives of 3 hours, a day and 4 days.
type surprise [3]tally

func surpriseKeeps() [3]float64 { return [...]float64{0.794, 0.9715, 0.9928} }

func (s *surprise) add(returns, expected float64) {
	for i, keep := range surpriseKeeps() {
		s[i].add(keep, returns, expected)
	}
}

func (s *surprise) logs() (logs [3]float64) {
	for i, t := range s {
		logs[i] = math.Log(t.rate(1, 1))
	}
	return logs
}
