//go:build linux

package slurm

import (
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"sublet/internal/engine"
	"sublet/internal/engine/slurm"
	"sublet/internal/model/lease"
	"sublet/test/desk"
)

// relay lists the node with a relay of its own, and starts that.
func (n *node) relay(flags ...string) (access slurm.Settings) {
	n.Sublet("relay", "add", "--state-dir", "relay", "--tokens", "tokens", n.name)
	relay := n.Start(append([]string{"relay", "--state-dir", "relay", "--relay-listen", "127.0.0.1:0"}, flags...)...)
	return slurm.Settings{RelayURL: "http://" + n.awaitListening(relay), TokenFile: n.Dir + "/tokens/" + n.name + ".token"}
}

func (n *node) awaitListening(relay *desk.Process) (address string) {
	n.until("the relay to listen", func() bool {
		address = regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(relay.Printed())
		return address != ""
	})
	return address
}

func TestRelayClosesANodeThatLosesPower(t *testing.T) {
	t.Parallel()
	n := takeNode(t)
	access := n.relay("--relay-silence", "15s")
	// The agent has none of Slurm's tools.
	agent := n.agent("--slurm-relay", access.RelayURL, "--slurm-token-file", access.TokenFile, "--slurm-bin", n.Dir)
	n.Await(lease.Lent)
	id := n.run()
	n.Press()
	n.awaitJob(id, "SUSPENDED")
	n.Leave()
	n.awaitJob(id, "RUNNING")
	n.awaitClosed(false)

	agent.Signal(syscall.SIGSTOP)
	for _, keeper := range n.keepers() {
		n.Must(syscall.Kill(keeper.PID, syscall.SIGKILL))
	}
	agent.Kill()
	n.awaitClosed(true)
	n.awaitJob(id, "SUSPENDED")
}

func TestRelayActsOnlyOnTheTokensOwnNode(t *testing.T) {
	n, other := takeNode(t), takeNode(t)
	access := n.relay()
	ours, theirs := n.run(), other.run()
	e, err := access.Open("")
	n.Must(err)
	n.Must(e.Tell(t.Context(), withdrawn), e.Evict(t.Context(), engine.Job{ID: theirs}), e.Evict(t.Context(), engine.Job{ID: ours}))
	n.awaitRequeued(ours)

	token := must(t, "cat", access.TokenFile)
	_, secret, _ := strings.Cut(token, ":")
	if strings.Contains(must(t, "cat", n.Dir+"/relay/relay/"+n.name+".json"), secret) {
		t.Error("the relay keeps the token itself")
	}
	post := func(token, route, body string) string {
		request, err := http.NewRequest(http.MethodPost, access.RelayURL+"/v1/"+route, strings.NewReader(body))
		n.Must(err)
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		n.Must(err)
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		return response.Status + " " + string(text)
	}
	sent := `"sent":"` + time.Now().Add(-time.Minute).Format(time.RFC3339) + `"}`
	n.Sublet("relay", "add", "--state-dir", "relay", other.name)
	for _, c := range []struct{ token, route, body, want string }{
		{"", "offer", `{` + sent, "401"},
		{other.name + ":" + secret, "offer", `{` + sent, "401"},
		{"desk02:" + secret, "offer", `{` + sent, "401"},
		{token, "offer", `{"lent":true,` + sent, "sent before the node was last closed"},
		{token, "offer", `{"lent":true}`, "400"},
		{token, "offer", `lend`, "400"},
		{token, "offer", strings.Repeat(" ", 5000) + `{` + sent, "413"},
		{token, "evict", `{"job":"` + ours + "," + theirs + `"}`, "400"},
	} {
		n.Expect(post(c.token, c.route, c.body), c.want)
	}
	n.until("the rate to be limited", func() bool {
		for range 30 {
			post(token, "offer", `{"lent":true,`+sent)
		}
		return strings.HasPrefix(post(token, "offer", `{"lent":true,`+sent), "429")
	})
	n.Must(e.Tell(t.Context(), withdrawn))
	if !n.closed() || other.closed() || other.job(theirs, "%T") != "RUNNING" {
		t.Errorf("the reservations are %v and %v, and the other job is %s", n.reservations(), other.reservations(), other.job(theirs, "%T"))
	}

	n.Sublet("relay", "add", "--state-dir", "relay", n.name)
	if err := e.Tell(t.Context(), withdrawn); err == nil || !strings.Contains(err.Error(), "not that of a listed node") {
		t.Errorf("with a token that was replaced: %v", err)
	}
}

func TestWrongUsageIsRefused(t *testing.T) {
	t.Parallel()
	needCluster(t)
	d := desk.New(t)
	d.Env = append(d.Env, "SLURM_CONF="+shared.conf)
	d.Sublet("relay", "add", "--tokens", ".", "desk01")
	d.Must(os.WriteFile(d.Dir+"/empty", nil, 0o600))
	const agent = "agent --engine slurm "
	for command, want := range map[string]string{
		"relay --relay-listen :6831":                   "in the clear",
		"relay --relay-cert empty":                     "needs both",
		"relay --relay-cert empty --relay-key empty":   "cannot use empty",
		"relay --relay-silence 5s":                     "at least 15s",
		"relay add desk[01-50]":                        "not the name of one node",
		"relay remove desk09":                          "desk09 is not listed",
		"setup slurm --node a=b":                       "not a list of nodes",
		agent + "--node all":                           "not the name of one node",
		agent + "--slurm-relay https://localhost:6831": "needs both",
		agent + "--slurm-relay localhost:6831 --slurm-token-file desk01.token":                       "not the address of a relay",
		agent + "--slurm-relay http://controller:6831 --slurm-token-file desk01.token":               "in the clear",
		agent + "--slurm-relay https://localhost:6831 --slurm-token-file empty":                      "does not hold a token",
		agent + "--slurm-relay https://localhost:6831 --slurm-token-file desk01.token --node desk02": "the token of desk01, not of desk02",
	} {
		p := d.Start(strings.Fields(command)...)
		if p.ExitStatus() == 0 {
			t.Errorf("%s succeeded", command)
		}
		d.Expect(p.Printed(), want)
	}
	d.Expect(d.Sublet("doctor", "--engine", "slurm", "--node", "desk09"), "desk09 not found")
	for _, offer := range []engine.Offer{withdrawn, {Lent: true}} {
		e, err := slurm.Settings{Node: "desk09"}.Open(d.State)
		d.Must(err)
		if e.Tell(t.Context(), offer) == nil {
			t.Errorf("a node that does not exist agreed to %+v", offer)
		}
	}
}
