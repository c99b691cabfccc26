package https

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
)

// connectWait bounds the dial, and then the TLS handshake.
const connectWait = 10 * time.Second

// Service describes a kind of server to its clients.
type Service struct {
	// Name, Example (an address) and CAFlag (the flag that names a CA file) are for messages.
	Name, Example, CAFlag string
	// Timeout bounds a whole call, and MaxAnswer the bytes that are read of an answer.
	Timeout   time.Duration
	MaxAnswer int64
	// Internal is set for a server on the site's own network. It is reached without the
	// environment's proxy, and a CA file then replaces the system's certificates.
	Internal bool
	// Idempotent lets any request be sent again, if the server has dropped an idle connection.
	Idempotent bool
}

// Client calls one server, and follows no redirect. It is safe for concurrent use.
type Client struct {
	// URL is the server's address, with no slash at the end.
	URL     string
	service Service
	http    *http.Client
}

// NewClient refuses an address to which a token would travel in the clear. It trusts the
// certificates in caFile, which may be empty.
func NewClient(s Service, address, caFile string) (*Client, error) {
	base, err := url.Parse(address)
	switch {
	case err != nil, base.Host == "", base.Scheme != "http" && base.Scheme != "https", base.User != nil, base.RawQuery != "", base.Fragment != "":
		// The address is not quoted, because it may hold a password.
		return nil, fmt.Errorf("that is not the address of a %s; write one like %s", s.Name, s.Example)
	case base.Scheme == "http" && !isLoopback(base.Hostname()):
		return nil, fmt.Errorf("%s would carry the token in the clear; use https, or a tunnel to this machine's loopback", address)
	}
	transport := &http.Transport{DialContext: (&net.Dialer{Timeout: connectWait}).DialContext, TLSHandshakeTimeout: connectWait, IdleConnTimeout: keepAlive}
	if !s.Internal {
		transport.Proxy = http.ProxyFromEnvironment
	}
	if caFile != "" {
		roots, err := s.roots(caFile)
		if err != nil {
			return nil, err
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{strings.TrimRight(base.String(), "/"), s, &http.Client{Transport: transport, CheckRedirect: stay, Timeout: s.Timeout}}, nil
}

func (s Service) roots(caFile string) (*x509.CertPool, error) {
	certificates, err := os.ReadFile(caFile)
	if err != nil {
		return nil, fmt.Errorf("cannot read the %s's certificate: %w", s.Name, err)
	}
	roots, err := x509.SystemCertPool()
	if err != nil || s.Internal {
		roots = x509.NewCertPool()
	}
	if !roots.AppendCertsFromPEM(certificates) {
		return nil, fmt.Errorf("%s holds no certificate in PEM form", caFile)
	}
	return roots, nil
}

// Close drops the connections that are kept open.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Answer is a server's answer, whatever its status.
type Answer struct {
	StatusCode int
	// Status is the code with its words, like "404 Not Found".
	Status string
	Body   []byte
}

// Call sends a request with a bearer token. Its body is sent as JSON, unless it is nil.
func (c *Client) Call(ctx context.Context, token, method, path string, body any) (Answer, error) {
	var content bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&content).Encode(body); err != nil {
			return Answer{}, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, &content)
	if err != nil {
		return Answer{}, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/json")
	if c.service.Idempotent {
		// net/http takes this key as leave to try again, and does not send it.
		request.Header["Idempotency-Key"] = nil
	}
	response, err := c.http.Do(request)
	if err != nil {
		return Answer{}, c.unreachable(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, c.service.MaxAnswer))
	if err != nil {
		return Answer{}, c.unreachable(err)
	}
	return Answer{response.StatusCode, response.Status, text}, nil
}

func (c *Client) unreachable(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return fmt.Errorf("the certificate of %s is not trusted here; name its issuer's file with --%s", c.URL, c.service.CAFlag)
	}
	return fmt.Errorf("cannot reach the %s at %s: %w", c.service.Name, c.URL, err)
}
