package slurm

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"time"

	"sublet/internal/engine"
	"sublet/internal/host/https"
	"sublet/internal/model/health"
)

var relayService = https.Service{
	Name: "relay", Example: "https://controller:6830", CAFlag: "slurm-relay-ca", MaxAnswer: 64 << 10, Internal: true, Idempotent: true,
	// The relay must have the time to report a tool that timed out.
	Timeout: 2 * callTimeout,
}

type relayClient struct {
	relay *https.Client
	token string
}

// bindRelay has the engine ask a relay, and so need none of Slurm's tools. The token
// says which node this is; the settings must agree if they name one.
func (e *Engine) bindRelay(s Settings) error {
	relay, err := https.NewClient(relayService, s.RelayURL, s.CAFile)
	if err != nil {
		return err
	}
	token, node, err := readToken(s.TokenFile)
	if err != nil {
		return err
	}
	if s.Node != "" && s.Node != node {
		return fmt.Errorf("%s is the token of %s, not of %s", s.TokenFile, node, s.Node)
	}
	e.bound.Store(&binding{&relayClient{relay, token}, node})
	return nil
}

func (c *relayClient) post(ctx context.Context, route string, body any) (answer reply, err error) {
	response, err := c.relay.Call(ctx, c.token, http.MethodPost, "/v1/"+route, body)
	if err != nil {
		return answer, err
	}
	err = json.Unmarshal(response.Body, &answer)
	switch {
	case answer.Error != "" && response.StatusCode == http.StatusLocked:
		return answer, engine.ErrSuspended
	case answer.Error != "":
		return answer, fmt.Errorf("the relay says: %s", answer.Error)
	case err != nil || response.StatusCode != http.StatusOK:
		return answer, fmt.Errorf("%s does not answer as a relay does (%s)", c.relay.URL, response.Status)
	}
	return answer, nil
}

func (c *relayClient) Tell(ctx context.Context, offer engine.Offer) error {
	request := offerRequest{Lent: offer.Lent, Sent: time.Now(), FreeUntil: offer.FreeUntil}
	holds, fault := offer.LiveHolds(request.Sent)
	if !offer.HoldsUnknown {
		// An empty list must not be sent as null.
		request.Holds = append([]engine.Hold{}, holds...)
	}
	answer, err := c.post(ctx, "offer", request)
	if err != nil {
		return err
	}
	if answer.HoldError != "" {
		fault = fmt.Errorf("the relay says: %s", answer.HoldError)
	}
	return engine.OnlyHolds(fault, answer.Refused...)
}

func (c *relayClient) Evict(ctx context.Context, job engine.Job) error {
	_, err := c.post(ctx, "evict", evictRequest{job.ID})
	return err
}

func (c *relayClient) Checks(ctx context.Context) []health.Check {
	answer, err := c.post(ctx, "checks", struct{}{})
	if err != nil {
		return []health.Check{health.Found("slurm-relay", health.Broken, "%v", err).
			WithRemedy("check that `sublet relay` runs there, and --slurm-relay-ca and --slurm-token-file here")}
	}
	return append([]health.Check{health.Found("slurm-relay", health.Works, "%s accepts the token", c.relay.URL)}, answer.Checks...)
}

func (c *relayClient) Retire(ctx context.Context) (engine.Retirement, error) {
	answer, err := c.post(ctx, "retire", struct{}{})
	return answer.Retirement, err
}

// tokenText is NODE:SECRET.
var tokenText = regexp.MustCompile(`^([^:]+):[A-Z2-7]{26,64}$`)

func readToken(path string) (token, node string, err error) {
	file, err := os.Open(path)
	if err != nil {
		return "", "", fmt.Errorf("cannot read the relay's token: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, 256))
	if err != nil {
		return "", "", fmt.Errorf("cannot read the relay's token: %w", err)
	}
	match := tokenText.FindStringSubmatch(strings.TrimSpace(string(text)))
	if match == nil || CheckName(match[1]) != nil {
		return "", "", fmt.Errorf("%s does not hold a token from `sublet relay add`", path)
	}
	return match[0], match[1], nil
}
