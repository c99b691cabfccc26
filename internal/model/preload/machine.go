// Package preload decides which images to load onto free machines before anyone
// asks. The policies follow Boloor, Peeler, Thompson and Viniotis (2008) and Apache
// VCL, with one of our own.
//
// A Planner is told of requests and reservations. It keeps no machines: each
// call is given the time and every machine's state, so machines may come and go.
package preload

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// State is what a machine is doing, as far as images go.
type State string

// The states of a machine.
const (
	// Unavailable is a machine that is not lent, or cannot be reached.
	Unavailable State = "unavailable"
	// Held is a machine that a user has, whether or not its load has finished.
	Held State = "held"
	// Empty is a free machine with no image. A released machine is empty.
	Empty State = "empty"
	// Loading is a free machine whose image is on its way.
	Loading State = "loading"
	// Ready is a free machine with a complete image.
	Ready State = "ready"
)

// ParseState returns the state with this name, in any case.
func ParseState(name string) (State, error) {
	state := State(strings.ToLower(name))
	if !slices.Contains([]State{Unavailable, Held, Empty, Loading, Ready}, state) {
		return "", fmt.Errorf("%.60q is not a state; write empty, loading, ready, held or unavailable", name)
	}
	return state, nil
}

// Machine is one machine at one moment.
type Machine struct {
	Name  string
	State State
	// Image is what it has, is loading, or is held with.
	Image string
	// Until is when a load should finish, or a user should let go. It is zero if
	// that is not known.
	Until time.Time
}

// Image is an entry in the catalogue.
type Image struct {
	Name     string
	LoadTime time.Duration
}

// Request is a user who wants an image now.
type Request struct {
	Arrival time.Time
	Image   string
	// Duration is how long the user works once the image is ready. No policy
	// reads it: it only keeps a long request off a machine that a reservation
	// will need. It may be left zero if it is not known.
	Duration time.Duration
	// Row is the request's place in its log, from 1. Only events use it.
	Row int
}

// Load is an order to begin loading an image.
type Load struct {
	// Machine indexes the machines that the call was given.
	Machine int
	Image   string
	// Replaces is the copy that this one overwrites, if any.
	Replaces string
	// Reason is one sentence.
	Reason string
}

// Plan is what to do at one moment.
type Plan struct {
	Loads []Load
	// Next is when to ask again if nothing has changed. It is zero if only a
	// change can alter the answer.
	Next time.Time
}

// Assignment is the machine that a user should take.
type Assignment struct {
	// Machine indexes the machines that the call was given.
	Machine int
	// Found is Ready if the machine has the image, and Loading if it is on its
	// way. It is Empty if the caller must begin the load, over whatever is there.
	Found State
	// Wait is how long until the image should be ready.
	Wait time.Duration
}

// The most machines and reservations that may be read from a file, or simulated.
const (
	MaxMachines     = 10_000
	MaxReservations = 2_000
)

// EventKind is what happened to a machine or a request.
type EventKind string

// The kinds of event.
const (
	LoadEvent    EventKind = "load"
	AssignEvent  EventKind = "assign"
	ReleaseEvent EventKind = "release"
	BlockEvent   EventKind = "block"
)

// Event is one row of the log of a simulation.
type Event struct {
	// Time counts from the first arrival.
	Time time.Duration
	Kind EventKind
	// Machine counts from 1, and is 0 for a block.
	Machine int
	Image   string
	// Request is the request's Row, or 0 for a preload or a reservation.
	Request int
}
