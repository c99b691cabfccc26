package preload

// Chance returns the Demand policy's chance of k or more requests for an image.
func (p *Planner) Chance(image string, k int) float64 {
	return p.policy.(*demand).chance(p.catalogue.find(image), k)
}
