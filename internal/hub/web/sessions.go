package web

import (
	"crypto/rand"
	"crypto/sha256"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"
)

const (
	// sessionLife is a long working day.
	sessionLife = 12 * time.Hour
	// sessionsPerToken keeps one person from pushing everyone else's sessions out.
	sessionsPerToken = 16
	maxSessions      = 10_000
)

// sessions are the browsers that are logged in. They are held in memory only, so
// a restart ends them. The zero value is ready for use.
type sessions struct {
	mu sync.Mutex
	// open is keyed by a hash, so the time of a lookup says nothing of any key.
	open map[keyHash]session
}

type keyHash [sha256.Size]byte

func hashOf(key string) keyHash { return sha256.Sum256([]byte(key)) }

// session remembers a token's number, never its secret.
type session struct {
	token   int64
	expires time.Time
	booked  *lastBooking
}

// lastBooking lets a form that is sent twice, as by a double click, reserve once.
type lastBooking struct {
	mu sync.Mutex
	// form made the reservation with the id, and count is how many the session has made.
	form  keyHash
	id    string
	count int
}

// mark returns a value for the next proposal's form, which makes it differ from an equal
// form that was booked before.
func (b *lastBooking) mark() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strconv.Itoa(b.count)
}

// once returns the reservation that a proposal's form has made, and makes it if need be.
func (b *lastBooking) once(form url.Values, reserve func() (id string, err error)) (string, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	sent := hashOf(form.Encode())
	if form.Has("proposal") && b.form == sent {
		return b.id, nil
	}
	id, err := reserve()
	if err == nil {
		b.form, b.id, b.count = sent, id, b.count+1
	}
	return id, err
}

// start returns the key of a new session. At a limit, the oldest one makes room.
func (s *sessions) start(token int64, now time.Time) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open == nil {
		s.open = map[keyHash]session{}
	}
	maps.DeleteFunc(s.open, func(_ keyHash, each session) bool { return !now.Before(each.expires) })
	all := slices.Collect(maps.Keys(s.open))
	own := slices.DeleteFunc(slices.Clone(all), func(hash keyHash) bool { return s.open[hash].token != token })
	byExpiry := func(a, b keyHash) int { return s.open[a].expires.Compare(s.open[b].expires) }
	if len(own) >= sessionsPerToken {
		delete(s.open, slices.MinFunc(own, byExpiry))
	} else if len(all) >= maxSessions {
		delete(s.open, slices.MinFunc(all, byExpiry))
	}
	key := rand.Text()
	s.open[hashOf(key)] = session{token, now.Add(sessionLife), new(lastBooking)}
	return key
}

// find returns a session that has not expired.
func (s *sessions) find(key string, now time.Time) (session, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	known, found := s.open[hashOf(key)]
	return known, found && now.Before(known.expires)
}

func (s *sessions) end(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.open, hashOf(key))
}
