package web

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"sublet/internal/hub"
	"sublet/internal/hub/store"
	"sublet/internal/hubapi"
	"sublet/internal/model/timeline"
	"sublet/test/testenv"
)

// lab is a real hub with its pages, on a clock that the test sets.
type lab struct {
	testing.TB
	hub   *hub.Hub
	fleet *store.Fleet
	admin *hub.Admin
	mux   *http.ServeMux
	now   time.Time
}

// newLab imports the trace into rooms named by roomOf. The room "lab" is shared.
func newLab(tb testing.TB, trace timeline.Trace, roomOf func(string) string, secure bool) *lab {
	l, dir := &lab{TB: tb, mux: http.NewServeMux(), now: time.Date(2025, 2, 3, 18, 30, 0, 0, time.UTC)}, tb.TempDir()
	var err error
	l.fleet, err = store.OpenFleet(dir)
	l.must(err)
	tb.Cleanup(func() { l.must(l.fleet.Close()) })
	_, err = l.fleet.Import(trace, store.Import{RoomOf: roomOf, Zone: "UTC", At: l.now})
	l.must(err, l.fleet.SetRoom(store.Room{Name: "lab", Shared: true}))
	l.hub, err = hub.Open(hub.Options{StateDir: dir, Zone: time.UTC, Now: func() time.Time { return l.now }})
	l.must(err)
	tb.Cleanup(func() { l.must(l.hub.Close()) })
	l.admin, err = l.hub.Admin(hub.Caller{Role: hubapi.Admin})
	l.must(err)
	Register(l.mux, l.hub, secure)
	return l
}

func smallLab(tb testing.TB) *lab { return newLab(tb, testenv.Lab(6, 28), timeline.Room, false) }

func (l *lab) must(errs ...error) {
	l.Helper()
	if err := errors.Join(errs...); err != nil {
		l.Fatal(err)
	}
}

func (l *lab) token(role hubapi.Role, name string) string {
	secret, err := l.admin.Issue(hub.Grant{Role: role, Name: name})
	l.must(err)
	return secret
}

// client is a browser that keeps its cookies and follows no redirect.
type client struct {
	*lab
	cookies []*http.Cookie
	header  http.Header
}

func (l *lab) anonymous() *client { return &client{lab: l, header: http.Header{}} }

// as tries to log in with a new token.
func (l *lab) as(role hubapi.Role) *client {
	c := l.anonymous()
	c.post("/login", url.Values{"token": {l.token(role, "an-"+string(role))}})
	return c
}

type reply struct {
	*httptest.ResponseRecorder
	testing.TB
}

func (c *client) send(method, address string, body io.Reader) reply {
	request := httptest.NewRequest(method, address, body)
	request.Header = c.header.Clone()
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for _, cookie := range c.cookies {
		request.AddCookie(cookie)
	}
	recorder := httptest.NewRecorder()
	c.mux.ServeHTTP(recorder, request)
	if set := recorder.Result().Cookies(); len(set) > 0 {
		c.cookies = set
	}
	return reply{recorder, c.TB}
}

func (c *client) get(address string) reply { return c.send(http.MethodGet, address, nil) }

func (c *client) post(address string, form url.Values) reply {
	return c.send(http.MethodPost, address, strings.NewReader(form.Encode()))
}

func (r reply) location() string { return r.Header().Get("Location") }

// expect checks the status, and that the page holds each of the parts.
func (r reply) expect(status int, parts ...string) reply {
	r.Helper()
	if r.Code != status {
		r.Fatalf("status %d, want %d:\n%.3000s", r.Code, status, r.Body)
	}
	for _, part := range parts {
		if !strings.Contains(r.Body.String(), part) {
			r.Errorf("%q is not in:\n%.6000s", part, r.Body)
		}
	}
	return r
}

func (r reply) lacks(parts ...string) {
	r.Helper()
	for _, part := range parts {
		if strings.Contains(r.Body.String(), part) {
			r.Errorf("the page holds %q", part)
		}
	}
}
