package hub

import (
	"errors"
	"fmt"
)

// Kind says why the hub will not carry out a request.
type Kind int

const (
	// Unauthenticated means that the token is unknown, revoked or expired.
	Unauthenticated Kind = iota + 1
	// Forbidden means that the caller's role or limit does not allow it.
	Forbidden
	// NotFound means that the request names nothing that the caller may know of.
	NotFound
	// Conflict means that the fleet's present state does not allow it.
	Conflict
	// Invalid means that the request itself is wrong.
	Invalid
	// RateLimited means that the caller has asked too often.
	RateLimited
)

// Refusal is an error that the caller may be told.
type Refusal struct {
	Kind Kind
	// Detail names the cause, and the remedy if there is one.
	Detail string
}

func (r *Refusal) Error() string { return r.Detail }

func refuse(kind Kind, format string, args ...any) error {
	return &Refusal{kind, fmt.Sprintf(format, args...)}
}

// translate returns meaning in place of one of the store's errors, and any other as it is.
func translate(err, known, meaning error) error {
	if errors.Is(err, known) {
		return meaning
	}
	return err
}

// KindOf returns the kind of a refusal. It returns 0 for the hub's own failure, whose
// text is not for callers, since it can name paths.
func KindOf(err error) Kind {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal.Kind
	}
	return 0
}
