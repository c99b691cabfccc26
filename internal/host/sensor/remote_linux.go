package sensor

import "time"

// remote sees an owner who works from elsewhere without a terminal: in sftp,
// Jupyter or VS Code. It watches the program at this end and never the SSH
// connection. So keep-alives, commands and their output are not seen at all, and
// a tunnel makes no difference.
type remote struct{ machine }

func (r remote) watch(f *feed) error {
	editors, err := newEditors(f, r.machine)
	if err != nil {
		return err
	}
	defer editors.close()
	running, sessions := &programs{machine: r.machine}, &sftpSessions{machine: r.machine}
	for last := (time.Time{}); ; {
		now := time.Now()
		due := func(length time.Duration) bool { return !now.Truncate(length).Equal(last.Truncate(length)) }
		if due(programsPeriod) {
			running.refresh(now)
			sessions.track(running.of(sftpServer))
		}
		searching := due(2 * programsPeriod)
		if searching {
			if err := editors.track(running); err != nil {
				return err
			}
		}
		sessions.look(f, now)
		editors.look(f, now, due(time.Second))
		if searching {
			f.works("sftp sessions: %d, connections to Jupyter and VS Code: %d", len(sessions.byPID), len(editors.clients))
		}
		next := period{programsPeriod, programsPeriod}
		switch {
		case len(sessions.byPID) > 0 || editors.hasNotebook():
			next = period{time.Second, 125 * time.Millisecond}
		case len(editors.clients) > 0:
			next = period{time.Second, time.Second}
		}
		last = now
		if !f.wait(next, editors.saves.events.wake) {
			return nil
		}
	}
}
