package hooks

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"sublet/internal/engine"
)

// Retire runs the retire hook. With none it runs the lend hook, since that is what
// undoes the reclaim hook. It runs nothing unless an agent has run a hook.
func (e *Engine) Retire(ctx context.Context) (done engine.Retirement, err error) {
	if _, err := os.Stat(e.record.path); errors.Is(err, fs.ErrNotExist) {
		return done, nil
	}
	if last := e.record.read(); last.Run != "" {
		killRun(last.Run)
	}
	why := retire
	if len(e.settings.Retire) == 0 {
		why = lend
	}
	if err := e.run(ctx, why, engine.Offer{Lent: why == lend, Chance: 1}, rand.Text(), engine.Job{}); err != nil {
		return done, fmt.Errorf("%w; to finish by hand, undo what the reclaim hook does", err)
	}
	return engine.Retirement{Undone: []string{fmt.Sprintf("Ran the %s hook.", why)}}, os.Remove(e.record.path)
}
