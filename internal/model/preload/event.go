package preload

import "time"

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
