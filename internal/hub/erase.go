package hub

import (
	"cmp"
	"errors"
	"time"

	"sublet/internal/hub/store"
	"sublet/internal/hubapi"
	"sublet/internal/model/timeline"
)

// applyErasure erases what the owner has erased, and reports whether that was news.
func (h *Hub) applyErasure(caller Caller, report hubapi.Report, now time.Time) (erased bool, err error) {
	switch {
	case report.Erased.IsZero() && report.Forget:
		return true, h.ForgetOwn(caller, time.Time{})
	case report.Erased.IsZero():
		return false, nil
	}
	// What the hub holds may be by either clock.
	until := timeline.Later(report.Erased, reportedAs(store.Machine{}, report, now).byHubClock(report.Erased))
	if erased, err = h.store.Forget(caller.Name, timeline.Earlier(until, now.Add(maxSkew)), report.Erased); erased && err == nil {
		err = h.refresh()
	}
	return erased, err
}

// Forget erases the hub's copy of a machine's history, and all that was learned from it.
// It stays erased, though the machine has its own.
func (h *Hub) Forget(caller Caller, name string) error {
	if err := caller.Require(hubapi.Admin); err != nil {
		return err
	}
	now := h.Now()
	err := h.store.Erase(name, now, now)
	if errors.Is(err, store.ErrNotFound) {
		return noMachine(name)
	}
	return cmp.Or(err, h.refresh())
}

// ForgetOwn is Forget for an agent's own machine, whose owner erased its copy at a time.
func (h *Hub) ForgetOwn(caller Caller, erased time.Time) error {
	if err := caller.Require(hubapi.Agent); err != nil {
		return err
	}
	err := h.store.Erase(caller.Name, h.Now(), erased)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	return cmp.Or(err, h.refresh())
}

// RemoveMachine erases a machine with its history, and revokes its agent's tokens.
func (a *Admin) RemoveMachine(name string) error {
	return explainMissing(a.store.Remove(name, a.now()), name)
}
