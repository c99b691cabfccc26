package server

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sublet/internal/hub"
	"sublet/internal/hub/store"
	"sublet/internal/hubapi"
	"sublet/internal/model/lease"
	"sublet/internal/model/timeline"
)

// monday is 18:00 on the first Monday after the four weeks of a generated lab.
var monday = time.Date(2025, 2, 3, 18, 0, 0, 0, time.UTC)

// rig is a real hub behind a real server, with a clock that the test moves.
type rig struct {
	*testing.T
	dir string
	hub *hub.Hub
	// admin and fleet have connections of their own, as a command has.
	admin  *hub.Admin
	fleet  *store.Fleet
	server *httptest.Server
	passed atomic.Int64
	agents map[string]*hubapi.Client
}

func newRig(t *testing.T, changes ...func(*hub.Options)) *rig {
	t.Parallel()
	r := &rig{T: t, dir: t.TempDir(), agents: map[string]*hubapi.Client{}}
	var err error
	options := hub.Options{StateDir: r.dir, Zone: time.UTC, Limit: 100, Now: r.now}
	for _, change := range changes {
		change(&options)
	}
	r.hub, err = hub.Open(options)
	r.must(err)
	r.fleet, err = store.OpenFleet(r.dir)
	r.must(err)
	r.admin, err = hub.OpenAdmin(r.dir, r.now)
	r.must(err)
	r.server = httptest.NewServer(Handler(r.hub, false))
	t.Cleanup(func() {
		r.server.Close()
		r.must(r.admin.Close())
		r.must(r.fleet.Close())
		r.must(r.hub.Close())
	})
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) now() time.Time       { return monday.Add(time.Duration(r.passed.Load())) }
func (r *rig) pass(d time.Duration) { r.passed.Add(int64(d)) }

func (r *rig) token(role hubapi.Role, name string) string {
	secret, err := r.admin.Issue(hub.Grant{Role: role, Name: name})
	r.must(err)
	return secret
}

func (r *rig) clientWith(secret string) *hubapi.Client {
	client, err := hubapi.NewClient(hubapi.Address{URL: r.server.URL}, secret)
	r.must(err)
	r.Cleanup(client.Close)
	return client
}

func (r *rig) client(role hubapi.Role, name string) *hubapi.Client {
	return r.clientWith(r.token(role, name))
}

func (r *rig) importTrace(trace timeline.Trace) {
	_, err := r.fleet.Import(trace, store.Import{Zone: "UTC", At: r.now()})
	r.must(err)
}

// report sends a machine's status, as its agent. That has an engine.
func (r *rig) report(machine string, status hubapi.Status) hubapi.Answer {
	r.Helper()
	if r.agents[machine] == nil {
		r.agents[machine] = r.client(hubapi.Agent, machine)
	}
	status.Engine = cmp.Or(status.Engine, "hooks")
	answer, err := r.agents[machine].Report(r.Context(), hubapi.Report{Status: status})
	r.must(err)
	return answer
}

// lent has each machine say that it is lent.
func (r *rig) lent(machines ...string) {
	for _, machine := range machines {
		r.report(machine, hubapi.Status{State: lease.Lent, GuestRunning: true, LastInput: r.now().Add(-time.Hour)})
	}
}

func (r *rig) share(rooms ...string) {
	for _, name := range rooms {
		r.must(r.fleet.SetRoom(store.Room{Name: name, Shared: true}))
	}
}

// send makes a request as curl would, and returns the status and the body.
func (r *rig) send(secret, method, path, body string) (int, string) {
	r.Helper()
	request, err := http.NewRequest(method, r.server.URL+path, strings.NewReader(body))
	r.must(err)
	if secret != "" {
		request.Header.Set("Authorization", "Bearer "+secret)
	}
	response, err := r.server.Client().Do(request)
	r.must(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	r.must(err)
	return response.StatusCode, string(text)
}

func get[T any](r *rig, client *hubapi.Client, route string) T {
	r.Helper()
	answer, err := hubapi.Call[T](r.Context(), client, http.MethodGet, route, nil)
	r.must(err)
	return answer
}

func asJSON(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func hours(n float64) timeline.Seconds { return timeline.Seconds(n * float64(time.Hour)) }

// refused checks an error's status, and that it has the words.
func (r *rig) refused(err error, status int, words string) {
	r.Helper()
	if hubapi.StatusOf(err) != status || !strings.Contains(err.Error(), words) {
		r.Errorf("got %d, %v; want %d with %q", hubapi.StatusOf(err), err, status, words)
	}
}
