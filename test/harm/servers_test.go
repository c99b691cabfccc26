//go:build linux

package harm

import (
	"testing"

	"sublet/internal/model/lease"
)

// work is for a session of the job's. The test takes it for part of the job.
const work = `sh -c 'echo $$ >> "$DESK/pids"; ./at session; touch past-end'`

func TestTheJobHasItsOwnTerminalMultiplexer(t *testing.T) {
	const (
		tmuxJob   = `tmux new -d -s jobs ` + work + ` && ./at end`
		screenJob = `screen -dmS jobs ` + work + ` && ./at end`
		tmuxList  = `tmux new -d -s later; tmux ls -F '#S'`
	)
	for name, c := range map[string]struct{ program, before, job, list, want string }{
		"tmux, first":   {"tmux", "", tmuxJob, tmuxList, "later"},
		"tmux, running": {"tmux", `tmux new -d -s owners`, tmuxJob, tmuxList, "later\nowners"},
		"tmux, inside":  {"tmux", `tmux new -d -s owners; tmux display -p 'TMUX=#{socket_path},#{pid},0'`, tmuxJob, tmuxList, "later\nowners"},
		"screen":        {"screen", "", screenJob, `screen -dmS later; until screen -ls | grep -q later; do sleep 0.1; done; ls screen | cut -d. -f2`, "later"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := newOwner(t, c.program)
			if variable := o.do(c.before); variable != "" {
				o.Env = append(o.Env, variable)
			}
			job := o.run(c.job)
			o.reach("session")
			o.Press()
			o.Await(lease.Present)
			o.awaitFrozen()
			if got := o.do(c.list); got != c.want {
				t.Errorf("the owner's sessions are %q, want %q", got, c.want)
			}
			o.pass("session")
			o.finish(job)
		})
	}
}
