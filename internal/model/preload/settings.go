package preload

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// The names of the policies.
const (
	None   = "none"
	IPP1   = "ipp1"
	IPP2   = "ipp2"
	OPP1   = "opp1"
	OPP2   = "opp2"
	OPP3   = "opp3"
	OPP4   = "opp4"
	VCL    = "vcl"
	Demand = "demand"
)

// Policies lists the names of the policies.
func Policies() []string { return []string{None, IPP1, IPP2, OPP1, OPP2, OPP3, OPP4, VCL, Demand} }

// The ways in which OPP4 chooses among images with equally few copies.
const (
	TiesPopular = "popular"
	TiesRandom  = "random"
)

// The values that a zero in Settings stands for.
const (
	DefaultThreshold = 2
	DefaultBudget    = 2.0
	DefaultLead      = 50 * time.Minute
)

// Settings choose a policy. The zero value is Demand with its defaults.
type Settings struct {
	Policy string
	// Initial is IPP1 or IPP2, to run before a policy other than Demand.
	Initial string
	// Threshold is OPP4's K: the most free copies of one image.
	Threshold int
	// Ties is how OPP4 breaks them. The default is TiesPopular.
	Ties string
	// Limit is the most machines that have or load a copy which nobody has asked
	// for, the paper's N'. Zero is no limit.
	Limit int
	// Budget is the most loads that Demand spends for each request served,
	// counting those that a request itself begins. It is at least 1.
	Budget float64
	// Grant is a number of loads that Demand may spend beyond its budget, once.
	Grant int
	// Lead is how long before a reservation its machines are set aside. An image
	// that takes longer to load is given its load time.
	Lead time.Duration
	// Zone is the users' time zone. If it is nil, the latest request's is used.
	Zone *time.Location
	Seed uint64
}

func (s Settings) withDefaults() Settings {
	s.Policy, s.Ties = cmp.Or(s.Policy, Demand), cmp.Or(s.Ties, TiesPopular)
	s.Threshold, s.Budget, s.Lead = cmp.Or(s.Threshold, DefaultThreshold), cmp.Or(s.Budget, DefaultBudget), cmp.Or(s.Lead, DefaultLead)
	if s.Policy == IPP1 || s.Policy == IPP2 {
		s.Initial = s.Policy
	}
	return s
}

// Check reports the first setting that is out of range.
func (s Settings) Check() error {
	switch s = s.withDefaults(); {
	case !slices.Contains(Policies(), s.Policy):
		return fmt.Errorf("there is no policy %q; choose one of %s", s.Policy, strings.Join(Policies(), ", "))
	case s.Initial != "" && s.Initial != IPP1 && s.Initial != IPP2:
		return fmt.Errorf("there is no initial policy %q; choose ipp1 or ipp2", s.Initial)
	case s.Initial != "" && s.Policy == Demand:
		return errors.New("demand takes no initial policy, which would spend loads outside its budget")
	case s.Ties != TiesPopular && s.Ties != TiesRandom:
		return fmt.Errorf("ties cannot be broken by %q; choose popular or random", s.Ties)
	case s.Threshold < 0 || s.Limit < 0 || s.Grant < 0 || s.Lead < 0:
		return errors.New("the threshold, the limit, the grant and the lead cannot be negative")
	case !(s.Budget >= 1 && s.Budget <= 1000):
		return errors.New("the budget must be from 1 to 1000 loads a request, since every request uses up a copy")
	}
	return nil
}

// Label names the policy, and for OPP4 the unusual way of breaking ties.
func (s Settings) Label() string {
	if s = s.withDefaults(); s.Policy == OPP4 && s.Ties == TiesRandom {
		return OPP4 + "-" + TiesRandom
	}
	return s.Policy
}
