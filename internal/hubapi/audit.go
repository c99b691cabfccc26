package hubapi

import (
	"time"

	"sublet/internal/model/timeline"
)

// Action is what somebody did with a reservation.
type Action string

// The actions. A refusal is logged only if it is a probe.
const (
	DidReserve Action = "reserve"
	DidReplace Action = "replace"
	DidCancel  Action = "cancel"
	WasRefused Action = "refused"
)

// AuditEntry is one entry of the audit log: something that a person did with a reservation.
// Its Reservation is empty for a request that was refused.
type AuditEntry struct {
	At          time.Time `json:"at"`
	Who         string    `json:"who"`
	Action      Action    `json:"action" enum:"reserve,replace,cancel,refused"`
	Reservation string    `json:"reservation,omitempty"`
	Holder      string    `json:"holder"`
	timeline.Span
	Machines int  `json:"machines"`
	Private  int  `json:"private" doc:"How many of the machines are private desks."`
	Probe    bool `json:"probe" doc:"It could tell of a private desk, and cost nothing. A user has a few a day."`
}

// Audit is the latest entries of the log, newest first.
type Audit struct {
	Entries []AuditEntry `json:"entries" nullable:"false"`
}
