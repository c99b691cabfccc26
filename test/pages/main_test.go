//go:build linux

// Package pages tests the hub's pages in Chromium, against the built program.
package pages

import (
	"encoding/json"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"sublet/internal/hubapi"
	"sublet/test/desk"
)

func TestMain(m *testing.M) { desk.Main(m) }

// hub is a running `sublet hub`, with a token for each kind of person.
type hub struct {
	*desk.Desk
	process          *desk.Process
	url, admin, user string
}

// printed waits until the hub has printed something, and returns it.
func (h *hub) printed(pattern string) string {
	h.Helper()
	for deadline := time.Now().Add(timeout); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if found := regexp.MustCompile(pattern).FindString(h.process.Printed()); found != "" {
			return found
		}
	}
	h.Fatalf("the hub did not print %s", pattern)
	return ""
}

func start(d *desk.Desk, flags ...string) *hub {
	h := &hub{Desk: d, process: d.Start(append([]string{"hub", "--listen", "127.0.0.1:0"}, flags...)...)}
	h.url = h.printed(`http://127\.0\.0\.1:\d+`)
	return h
}

// startHub serves whatever the desk's state folder holds.
func startHub(d *desk.Desk) *hub {
	token := func(role string) string {
		return strings.TrimSpace(d.Sublet("hub", "token", "create", "--role", role, "--name", "an-"+role))
	}
	admin, user := token("admin"), token("user")
	h := start(d)
	h.admin, h.user = admin, user
	return h
}

func startDemo(d *desk.Desk) *hub {
	d.Env = append(d.Env, "TMPDIR="+d.Keep)
	h := start(d, "--demo")
	h.admin, h.user = h.printed(`sublet_admin_\w+`), h.printed(`sublet_user_\w+`)
	return h
}

// reservations asks the API, so that the pages are not their own witness.
func (h *hub) reservations() []hubapi.Reservation {
	h.Helper()
	request, err := http.NewRequestWithContext(h.Context(), http.MethodGet, h.url+"/api/v1/reservations", nil)
	h.Must(err)
	request.Header.Set("Authorization", "Bearer "+h.admin)
	response, err := http.DefaultClient.Do(request)
	h.Must(err)
	defer response.Body.Close()
	var list hubapi.Reservations
	h.Must(json.NewDecoder(response.Body).Decode(&list))
	if response.StatusCode != http.StatusOK {
		h.Fatalf("the API answers %s", response.Status)
	}
	return list.Reservations
}
