package slurm

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"sublet/internal/engine"
	"sublet/internal/model/health"
)

// relayTimeout lets the relay report a tool that timed out.
const relayTimeout = 2 * callTimeout

var tokenText = regexp.MustCompile(`^([^:]+):[A-Z2-7]{26,64}$`)

// RelayAccess is how an agent reaches a relay.
type RelayAccess struct {
	URL, TokenFile string
	// CAFile, if set, holds the only certificates that are trusted.
	CAFile string
}

type relayClient struct {
	base  *url.URL
	token string
	http  *http.Client
}

// Relayed returns an engine that asks a relay, and needs none of Slurm's tools.
// The token says which node this is; a name, if one is given, must agree.
func Relayed(access RelayAccess, name string) (*Engine, error) {
	base, err := url.Parse(access.URL)
	if err != nil || base.Host == "" || base.Scheme != "https" && base.Scheme != "http" {
		return nil, fmt.Errorf("%q is not the address of a relay; write one like https://controller:6830", access.URL)
	}
	if base.Scheme == "http" && !IsLoopback(base.Hostname()) {
		return nil, fmt.Errorf("%s would carry the token in the clear; use https", base.Redacted())
	}
	token, node, err := readToken(access.TokenFile)
	if err != nil {
		return nil, err
	}
	if name != "" && name != node {
		return nil, fmt.Errorf("%s is the token of %s, not of %s", access.TokenFile, node, name)
	}
	roots, err := readRoots(access.CAFile)
	if err != nil {
		return nil, err
	}
	client := &http.Client{
		Transport:     &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, IdleConnTimeout: 3 * engine.RenewEvery},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       relayTimeout,
	}
	e := &Engine{}
	e.bound.Store(&binding{&relayClient{base, token, client}, node})
	return e, nil
}

// IsLoopback reports whether traffic to the host stays on this machine.
func IsLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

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

// readRoots returns nil, which means the system's, for no path.
func readRoots(path string) (*x509.CertPool, error) {
	if path == "" {
		return nil, nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the relay's certificate: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return roots, nil
}

func (c *relayClient) post(ctx context.Context, route string, body any) (answer reply, err error) {
	text, err := json.Marshal(body)
	if err != nil {
		return answer, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.base.JoinPath("v1", route).String(), bytes.NewReader(text))
	if err != nil {
		return answer, err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("Content-Type", "application/json")
	// With this key, net/http tries again if the relay has dropped an idle connection.
	request.Header["Idempotency-Key"] = nil
	response, err := c.http.Do(request)
	if err != nil {
		return answer, fmt.Errorf("cannot reach the relay: %w", err)
	}
	defer response.Body.Close()
	err = json.NewDecoder(io.LimitReader(response.Body, 64<<10)).Decode(&answer)
	switch {
	case answer.Error != "" && response.StatusCode == http.StatusLocked:
		return answer, engine.ErrSuspended
	case answer.Error != "":
		return answer, fmt.Errorf("the relay says: %s", answer.Error)
	case err != nil || response.StatusCode != http.StatusOK:
		return answer, fmt.Errorf("%s does not answer as a relay does (%s)", c.base.Redacted(), response.Status)
	}
	return answer, nil
}

func (c *relayClient) Tell(ctx context.Context, offer engine.Offer) error {
	request := offerRequest{Lent: offer.Lent, Sent: time.Now(), FreeUntil: offer.FreeUntil}
	holds, fault := offer.LiveHolds(request.Sent)
	if !offer.HoldsUnknown {
		request.Holds = []holdRequest{}
		for _, hold := range holds {
			request.Holds = append(request.Holds, holdRequest(hold))
		}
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
	return append([]health.Check{health.Found("slurm-relay", health.Works, "%s accepts the token", c.base.Redacted())}, answer.Checks...)
}
