package htcondor

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"sublet/internal/engine"
)

// holdsAd returns the attributes of the current hold, or else the next. They are
// expressions of the time, so each hold ends on time with no call from the agent.
func holdsAd(holds []engine.Hold) string {
	id, user, start, end := `""`, `""`, "0", "0"
	for _, hold := range slices.Backward(holds) {
		until := func(value any, later string) string {
			return fmt.Sprintf("ifThenElse(time() < %d, %v, %s)", hold.End.Unix(), value, later)
		}
		id, user = until(strconv.Quote(hold.ID), id), until(strconv.Quote(hold.User), user)
		start, end = until(hold.Start.Unix(), start), until(hold.End.Unix(), end)
	}
	return fmt.Sprintf("SubletHoldID = %s\nSubletHoldUser = %s\nSubletHoldStart = %s\nSubletHoldEnd = %s\n", id, user, start, end)
}

// NodeName implements engine.Holding. It is the slots' attribute Machine.
func (e *Engine) NodeName(ctx context.Context) (string, error) {
	text, err := e.startd.query(ctx, "-af", "Machine")
	if err != nil {
		return "", err
	}
	name, _, _ := strings.Cut(text, "\n")
	if !machineName.MatchString(name) {
		return "", fmt.Errorf("condor_status: %.80q is not a machine's name", name)
	}
	return name, nil
}
