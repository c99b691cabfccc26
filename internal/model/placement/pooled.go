package placement

import (
	"maps"
	"slices"
)

// leastPooled is the hours of history with which a desk adds habits of its own to a pool.
const leastPooled = 72

// Pooled returns a room in which every machine has the mean habits of this one's desks,
// and nothing shows of any one desk or of the last days. It is nil unless so many desks
// have some days of history.
func (r *Room) Pooled(least int) *Room {
	var known []*machineModel
	for _, name := range slices.Sorted(maps.Keys(r.models)) {
		if d := r.models[name]; d.history >= leastPooled {
			known = append(known, d)
		}
	}
	if len(known) < least {
		return nil
	}
	mean, share := new(machineModel), 1/float64(len(known))
	for _, d := range known {
		for h := range WeekHours {
			mean.returns[h] += float32(share) * d.returns[h]
			mean.occupied[h] += float32(share) * d.occupied[h]
			mean.usual[h+1] += float32(share) * d.usual[h+1]
		}
		mean.meanPresence, mean.history = mean.meanPresence+share*d.meanPresence, mean.history+share*d.history
		mean.record.Hours += d.record.Hours
		mean.record.Usage += d.record.Usage * float64(d.record.Hours)
		mean.record.HitRatio += d.record.HitRatio * float64(d.record.Hours)
	}
	mean.record.Usage /= float64(max(1, mean.record.Hours))
	mean.record.HitRatio /= float64(max(1, mean.record.Hours))
	return &Room{zone: r.zone, weights: r.weights, known: r.known, newcomer: mean, independence: r.independence, public: r.public, pooled: true}
}
