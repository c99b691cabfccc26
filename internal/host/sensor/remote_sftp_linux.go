package sensor

import (
	"time"

	"sublet/internal/model/user"
)

// sftpRequests is the fewest requests within a second that are work. Listing a
// folder takes four, and a client's keep-alive one.
const sftpRequests = 3

// sftpSessions counts each sftp server's requests by how often it has gone to
// sleep. The server forbids tracing, so its user can read little else about it.
type sftpSessions struct {
	machine
	byPID map[int]*sftpSession
}

type sftpSession struct {
	user   user.ID
	sleeps uint64
	// requests counts those of the burst that was first seen at began.
	requests uint64
	began    time.Time
}

func (s *sftpSessions) track(servers []program) {
	byPID := map[int]*sftpSession{}
	for _, p := range servers {
		if byPID[p.pid] = s.byPID[p.pid]; byPID[p.pid] == nil {
			byPID[p.pid] = &sftpSession{user: p.user, sleeps: s.sleeps(p.pid)}
		}
	}
	s.byPID = byPID
}

func (s *sftpSessions) look(f *feed, now time.Time) {
	for pid, session := range s.byPID {
		sleeps := s.sleeps(pid)
		if sleeps <= session.sleeps {
			continue
		}
		if now.Sub(session.began) > 1500*time.Millisecond {
			session.requests, session.began = 0, now
		}
		session.requests += sleeps - session.sleeps
		session.sleeps = sleeps
		if session.requests >= sftpRequests {
			f.sawUser(session.user, now)
		}
	}
}
