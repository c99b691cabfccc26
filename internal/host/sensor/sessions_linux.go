package sensor

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"sublet/internal/host/proc"
	"sublet/internal/model/health"
)

// sessionTracker keeps a system agent's session table. It stands in for the desktops sensor, and
// unlike that one opens nothing of a user's: no cookie, socket or lock file.
type sessionTracker struct {
	machine
	loggedIn *loginList
	logind   *feed
}

func (u sessionTracker) watch(f *feed) error {
	if !f.await(u.logind) {
		return nil
	}
	for {
		next, err := u.look(f.set)
		if err != nil {
			return err
		}
		screens := len(next.screens)
		f.set.update(func() {
			l := &f.set.sessions
			next.reporters = l.reporters
			if next.fromLogind || next.users != nil {
				*l = next
			}
			l.reconcile()
		})
		f.works("graphical sessions: %d", screens)
		if !f.wait(period{time.Second, time.Second}, u.loggedIn.changed) {
			return nil
		}
	}
}

// look scans the processes only if there is no logind and a reporter has ended.
func (u sessionTracker) look(s *Set) (next sessionTable, err error) {
	sessions, fromLogind := u.loggedIn.list()
	next.fromLogind = fromLogind
	for _, one := range sessions {
		next.users = append(next.users, one.uid)
		if one.isGraphical() {
			next.screens = append(next.screens, screen{one.id, localDisplay(one.display), one.uid, one.active})
		} else {
			next.plain = append(next.plain, one.id)
		}
	}
	s.mu.Lock()
	waiting := slices.ContainsFunc(s.sessions.reporters, func(r *Reporter) bool { return r.ended })
	s.mu.Unlock()
	if fromLogind || !waiting {
		return next, nil
	}
	running, err := u.runningUsers()
	next.users = slices.AppendSeq([]int{}, maps.Keys(running))
	return next, err
}

// logins answers Set.Logins.
func (u sessionTracker) logins() (map[int]time.Time, error) {
	sessions, fromLogind := u.loggedIn.list()
	if fromLogind {
		since := map[int]time.Time{}
		for _, s := range sessions {
			noteEarliest(since, s.uid, s.began)
		}
		return since, nil
	}
	u.logind.set.mu.Lock()
	check := u.logind.check
	u.logind.set.mu.Unlock()
	if check.Status == health.Broken {
		return nil, errors.New(check.Detail)
	}
	since, err := u.runningUsers()
	maps.DeleteFunc(since, func(user int, _ time.Time) bool { return isSystemAccount(user) })
	return since, err
}

// runningUsers returns when each user's oldest process started, leaving out the
// guest's and sublet's own.
func (m machine) runningUsers() (map[int]time.Time, error) {
	since, boot := map[int]time.Time{}, bootTime()
	err := m.processes().EachStat(func(stat proc.Stat) {
		if user := m.userOf(stat.PID); user > 0 && stat.State != "Z" && stat.PPID != os.Getpid() && !m.isGuest(stat.PID) {
			noteEarliest(since, user, boot.Add(time.Duration(stat.Starttime)*clockTick))
		}
	})
	return since, err
}

func noteEarliest(since map[int]time.Time, user int, at time.Time) {
	if known, ok := since[user]; !ok || at.Before(known) {
		since[user] = at
	}
}

// seatOf returns the seat that udev has given a device; see sd-login(3).
func (m machine) seatOf(device string) string {
	var stat unix.Stat_t
	if unix.Stat(device, &stat) != nil {
		return ""
	}
	number := uint64(stat.Rdev) //nolint:unconvert // It is narrower on some architectures.
	for line := range strings.Lines(proc.Value(m.path(fmt.Sprintf("/run/udev/data/c%d:%d", unix.Major(number), unix.Minor(number))))) {
		if seat, found := strings.CutPrefix(line, "E:ID_SEAT="); found {
			return strings.TrimSpace(seat)
		}
	}
	return "seat0"
}

// activeUser returns the user whose session is in front on a seat, or Anyone.
func (r *loginList) activeUser(seat string) int {
	sessions, _ := r.list()
	if i := slices.IndexFunc(sessions, func(s session) bool { return s.active && s.seat == seat && seat != "" }); i >= 0 {
		return sessions[i].uid
	}
	return Anyone
}
