//go:build linux

package release

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

// betweenPeers are the paths that only sublet's own agents call. What travels on them
// may change.
var betweenPeers = []string{"/api/v1/report", "/api/v1/head-start", "/api/v1/order", "/api/v1/enrol", "/api/v1/history"}

// Each route keeps its parameters and the keys of its bodies, and a request needs no new key.
func TestRoutesAndSchemas(t *testing.T) {
	s := newSite(t)
	s.serve()
	_, text := s.call("", "GET /openapi.json", "")
	api := s.decode(text)
	schemas := schemas{s.facts, dig(api, "components", "schemas")}
	for path := range dig(api, "paths") {
		for method := range dig(api, "paths", path) {
			route, operation := strings.ToUpper(method)+" "+path, dig(api, "paths", path, method)
			s.note("%s", route)
			if !slices.Contains(betweenPeers, path) {
				schemas.noteOperation(route, operation)
			}
		}
	}
}

// dig follows keys through nested objects. It returns nil if one is absent.
func dig(value any, keys ...string) object {
	found, _ := value.(object)
	for _, key := range keys {
		found, _ = found[key].(object)
	}
	return found
}

// schemas notes what an OpenAPI document says. The schemas' own names are those of Go
// types, and are no promise.
type schemas struct {
	facts
	named object
}

func (s schemas) noteOperation(route string, operation object) {
	parameters, _ := operation["parameters"].([]any)
	for _, p := range parameters {
		s.noteSchema(fmt.Sprintf("%s %s %s", route, dig(p)["in"], dig(p)["name"]), dig(p, "schema"), true)
	}
	for kind := range dig(operation, "requestBody", "content") {
		s.noteSchema(route+" takes ", dig(operation, "requestBody", "content", kind, "schema"), true)
	}
	for status, response := range dig(operation, "responses") {
		if !strings.HasPrefix(status, "2") {
			continue
		}
		s.note("%s gives %s", route, status)
		for kind := range dig(response, "content") {
			s.noteSchema(route+" gives ", dig(response, "content", kind, "schema"), false)
		}
	}
}

func (s schemas) noteSchema(path string, schema object, request bool) {
	if ref, ok := schema["$ref"].(string); ok {
		schema = dig(s.named, ref[strings.LastIndex(ref, "/")+1:])
	}
	if schema == nil {
		return
	}
	s.note("%s %v", path, schema["type"])
	if request && schema["properties"] != nil {
		s.note("%s needs %v", path, schema["required"])
	}
	s.noteSchema(path+"[]", dig(schema, "items"), request)
	s.noteSchema(path+".*", dig(schema, "additionalProperties"), request)
	for key, part := range dig(schema, "properties") {
		s.noteSchema(path+"."+key, dig(part), request)
	}
}

// A hub with one agent answers its commands, routes and pages as before, and the
// agent gives a site's programs the same variables.
func TestKeysOfAHub(t *testing.T) {
	s := newSite(t).in("hub")
	s.sublet("hub remove lab-6")
	s.noteReports("hub import | in/trace.csv", "hub room", "hub token list", "hub image add | program registry.example/program", "hub image list")
	s.in("relay").noteReports("relay list")
	s.serve()
	s = s.with("SUBLET_HUB="+hubURL, "SUBLET_TOKEN_FILE=tokens/admin")
	hook := func(event string) string { return fmt.Sprintf("[%q, %q]", siteDir+"/bin/record", event) }
	agent := s.in("new")
	agent.start("agent --token-file tokens/enrol --enrol-as lab-7 --engine hooks --image-driver command",
		"--lend-hook", hook("lend"), "--reclaim-hook", hook("reclaim"), "--image-load", hook("load"), "--image-erase", hook("erase"))
	agent.awaitStatus("hub_machine", "lab-7")
	agent.awaitStatus("state", "lent")
	s.await("the agent to be offered", func() bool {
		_, _, status := s.try("reserve --image program --for 1h --dry-run")
		return status == 0
	})
	agent.noteReports("status")
	s.noteReports("place | --machines 1 --for 1h", "place | --jobs 2 --for 1h --by 9h", "reserve | --machines 1 --for 1h --dry-run")
	reservation := s.report("reserve --image program --for 1h --wait")
	s.noteKeys("reserve: ", reservation)
	id := reservation["id"].(string)
	s.noteReports("reserve list", "reserve show | "+id, "reserve rooms", "reserve images")
	s.noteRoutes(id)
	s.notePages(id)
	s.noteReports("reserve cancel | " + id)
	for line := range strings.Lines(s.read("variables")) {
		if strings.HasPrefix(line, "lend ") || strings.HasPrefix(line, "load ") {
			s.note("%s", strings.TrimSpace(line))
		}
	}
	// These are absent when they are zero or not yet measured. The schemas have them.
	passing := regexp.MustCompile(`\.status\.|\.speed |/history gives 200: \.(lent|offered)`)
	maps.DeleteFunc(s.facts, func(fact string, _ bool) bool { return passing.MatchString(fact) })
}

// noteRoutes calls each route that people and their scripts use.
func (s *site) noteRoutes(id string) {
	later := time.Now().Add(72 * time.Hour).Format(time.RFC3339)
	for _, call := range [][2]string{
		{"GET /machines"}, {"GET /fleet"}, {"GET /grid"}, {"GET /images"}, {"GET /reservations"}, {"GET /reservations/ID"},
		{"POST /reservations", `{"count": 1, "duration_s": 3600, "start": "` + later + `"}`},
		{"POST /reservations", `{"count": 99, "duration_s": 3600}`},
		{"POST /reservations/ID/replace", `{}`},
		{"POST /placements", `{"machines": 1, "length_s": 3600}`},
		{"POST /images", `{"name": "other", "source": "registry.example/other"}`}, {"DELETE /images/other"},
		{"GET /machines/lab-7/history"}, {"DELETE /machines/lab-2/history"}, {"DELETE /reservations/unknown"},
	} {
		route := strings.NewReplacer(" /", " /api/v1/", "ID", id).Replace(call[0])
		status, answer := s.call(s.token("admin"), route, call[1])
		s.note("%s gives %d", call[0], status)
		if answer != "" {
			s.noteKeys(fmt.Sprintf("%s gives %d: ", call[0], status), s.decode(answer))
		}
	}
	_, metrics := s.call(s.token("admin"), "GET /metrics", "")
	for _, found := range regexp.MustCompile(`(?m)^# TYPE (sublet_.*)$`).FindAllStringSubmatch(metrics, -1) {
		s.note("GET /metrics has %s", found[1])
	}
}

// notePages logs in as a browser does, and opens each page.
func (s *site) notePages(id string) {
	jar, err := cookiejar.New(nil)
	s.must(err)
	browser := &http.Client{Jar: jar, Timeout: patience}
	defer browser.CloseIdleConnections()
	s.answer(browser.PostForm(hubURL+"/login", url.Values{"token": {s.token("admin")}}))
	// A browser that is not logged in would be led to a page that opens.
	browser.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	for _, page := range []string{"/", "/reserve", "/reservations", "/reservations/ID", "/images", "/fleet", "/machine?name=lab-7", "/healthz"} {
		status, _ := s.answer(browser.Get(hubURL + strings.Replace(page, "ID", id, 1)))
		s.note("the page %s gives %d", page, status)
	}
}
