// Package health holds what sublet says about the machine it runs on: the
// checks that doctor prints, and the catalogue of warnings.
package health

import "fmt"

// Status is the outcome of a check.
type Status string

// Absent is for what this machine simply does not have, and Broken for what it
// has and sublet cannot use. Only Broken asks the owner to act.
const (
	Works  Status = "works"
	Absent Status = "absent"
	Broken Status = "broken"
)

// Check is what was found about one sensor or capability.
type Check struct {
	// Name is stable, lower case and hyphenated, such as "cgroup-freezer".
	Name   string `json:"name"`
	Status Status `json:"status"`
	// Detail says what was seen, as a phrase with no full stop.
	Detail string `json:"detail"`
	// Remedy says what to do about it. It is empty if nothing needs doing.
	Remedy string `json:"remedy,omitempty"`
}

// Found returns a check with a formatted detail.
func Found(name string, status Status, format string, args ...any) Check {
	return Check{Name: name, Status: status, Detail: fmt.Sprintf(format, args...)}
}

// WithRemedy returns the check with its remedy set.
func (c Check) WithRemedy(remedy string) Check {
	c.Remedy = remedy
	return c
}
