package preload

// Worth ranks the free copies of an image, as of the latest plan, for a caller that
// chooses machines by more than their images. Give up the lowest first.
func (p *Planner) Worth(image string) float64 {
	if of := p.catalogue.byName[image]; of != nil && of.spare > 0 {
		return p.policy.worth(&p.fleet, of)
	}
	return 0
}
