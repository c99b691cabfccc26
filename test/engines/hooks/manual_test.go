//go:build linux

package hooks

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"sublet/test/manual"
	"sublet/test/testenv"
)

// startGitLab logs each request as a call, and returns its address.
func (s site) startGitLab() string {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		line := fmt.Sprintln(r.Method, r.URL.Path, r.Header.Get("PRIVATE-TOKEN"), r.FormValue("paused"))
		_ = os.WriteFile(s.Dir+"/calls", []byte(line), 0o644)
	}))
	s.Cleanup(server.Close)
	s.Must(os.WriteFile(s.Dir+"/sublet/gitlab-token", []byte("PRIVATE-TOKEN: word\n"), 0o600))
	return server.URL
}

func TestTheManualsExamples(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "curl")
	blocks := manual.Blocks(manual.Read(t, "../../..", "docs/engines.md#Hooks"))
	examples := []struct{ name, lend, reclaim string }{
		{"setup", "start worker.service", "stop --no-block worker.service"},
		{"flags", "uncordon desk1", " cordon desk1"},
		{"render farm", "start render-worker.service", "stop --no-block render-worker.service"},
		{"CI runner", "PUT /api/v4/runners/42 word false", "PUT /api/v4/runners/42 word true"},
		{"Kubernetes", "kubeconfig uncordon desk1", "kubeconfig cordon desk1"},
	}
	if len(blocks) != len(examples) {
		t.Fatalf("the page has %d examples, and this test knows %d", len(blocks), len(examples))
	}
	for i, example := range examples {
		t.Run(example.name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.program("systemctl", `echo systemctl "$@" >> calls`)
			s.program("kubectl", `echo kubectl "$@" >> calls`)
			// The jobs of a runner or a node that is really on this machine must not be found.
			text := strings.NewReplacer("/etc/sublet", s.Dir+"/sublet", "https://gitlab.example.org", s.startGitLab(),
				"user:gitlab-runner", "user:2147480000", "cgroup:", "cgroup:sublet-test/", "sublet agent", "exec sublet agent",
			).Replace(blocks[i].Text)
			if blocks[i].Language == "toml" {
				s.Must(os.WriteFile(s.Dir+"/sublet/config.toml", []byte(text), 0o644))
				text = "sublet doctor; exec sublet agent"
			}
			text = strings.Replace(text, "sublet setup hooks", "sublet setup hooks | sed s,cgroup:,cgroup:sublet-test/,", 1)
			agent := s.Launch(s.Command("sh", "-ec", text))
			s.awaitCalls(example.lend)
			s.Press()
			s.awaitCalls(example.reclaim)
			if strings.Contains(text, "doctor") {
				s.Expect(agent.Printed(), "reclaim-hook", "would run", "jobs found now: 0")
			}
		})
	}
}
