package hubapi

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
	"net/netip"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"sublet/internal/model/forecast/hazard"
)

const (
	// callWait allows for a hub that must first learn a large room.
	callWait  = 2 * time.Minute
	maxAnswer = 64 << 20
)

// Address says where a hub is.
type Address struct {
	URL string `json:"url"`
	// CAFile holds certificates to trust beside the system's. It may be empty.
	CAFile string `json:"ca_file,omitempty"`
}

// IsLoopback reports whether a host's name or address means this machine.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

// Client calls one hub. It is safe for concurrent use.
type Client struct {
	base, secret string
	http         *http.Client
	local        *atomic.Pointer[netip.Addr]
}

// NewClient refuses an address to which the secret would travel in the clear.
func NewClient(address Address, secret string) (*Client, error) {
	base, err := url.Parse(address.URL)
	switch {
	case err != nil, base.Host == "", base.Scheme != "http" && base.Scheme != "https", base.User != nil, base.RawQuery != "", base.Fragment != "":
		return nil, errors.New("a hub's address is written like https://hub.example.edu:8443")
	case base.Scheme == "http" && !IsLoopback(base.Hostname()):
		return nil, fmt.Errorf("%s would carry the token in the clear; use https, or a tunnel to this machine's loopback", address.URL)
	}
	c := &Client{base: strings.TrimRight(base.String(), "/"), secret: secret, local: new(atomic.Pointer[netip.Addr])}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DialContext: c.dial, TLSHandshakeTimeout: 10 * time.Second, IdleConnTimeout: 2 * ReportEvery}
	if address.CAFile != "" {
		roots, err := trust(address.CAFile)
		if err != nil {
			return nil, err
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	c.http = &http.Client{Transport: transport, CheckRedirect: stay, Timeout: callWait}
	return c, nil
}

func trust(path string) (*x509.CertPool, error) {
	certificates, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the hub's certificate: %w", err)
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if !roots.AppendCertsFromPEM(certificates) {
		return nil, fmt.Errorf("%s holds no certificate in PEM form", path)
	}
	return roots, nil
}

func (c *Client) dial(ctx context.Context, network, address string) (net.Conn, error) {
	connection, err := (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	if tcp, ok := connection.LocalAddr().(*net.TCPAddr); ok {
		c.local.Store(new(tcp.AddrPort().Addr().Unmap()))
	}
	return connection, nil
}

// As returns a client that shares this one's connections, with another secret.
func (c *Client) As(secret string) *Client { return &Client{c.base, secret, c.http, c.local} }

// Close drops the connections that are kept open.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// MAC returns the Ethernet address of the interface that last reached the hub, or
// "" if there is none.
func (c *Client) MAC() string {
	local := c.local.Load()
	if local == nil || local.IsLoopback() {
		return ""
	}
	interfaces, _ := net.Interfaces()
	for _, each := range interfaces {
		addresses, _ := each.Addrs()
		for _, address := range addresses {
			if own, ok := address.(*net.IPNet); ok && own.IP.Equal(local.AsSlice()) && len(each.HardwareAddr) == 6 {
				return each.HardwareAddr.String()
			}
		}
	}
	return ""
}

// Call sends a request to a route under /api/v1, and returns the answer. The body
// may be nil. An answer other than success is a *Refusal.
func Call[T any](ctx context.Context, c *Client, method, route string, body any) (answer T, err error) {
	var content bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&content).Encode(body); err != nil {
			return answer, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.base+"/api/v1"+route, &content)
	if err != nil {
		return answer, err
	}
	request.Header.Set("Authorization", "Bearer "+c.secret)
	request.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(request)
	if err != nil {
		return answer, c.unreachable(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	switch {
	case err != nil:
		return answer, c.unreachable(err)
	case response.StatusCode >= http.StatusMultipleChoices:
		return answer, c.refusal(response, text)
	case response.StatusCode != http.StatusNoContent && json.Unmarshal(text, &answer) != nil:
		return answer, fmt.Errorf("%s does not answer as a hub does; check the address", c.base)
	}
	return answer, nil
}

func (c *Client) unreachable(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return fmt.Errorf("the certificate of %s is not trusted here; name its issuer's file with --hub-ca", c.base)
	}
	return fmt.Errorf("cannot reach the hub at %s: %w", c.base, err)
}

func (c *Client) refusal(response *http.Response, text []byte) error {
	var problem struct {
		Detail string
		Errors []struct{ Location, Message string }
	}
	if json.Unmarshal(text, &problem) != nil || problem.Detail == "" {
		return Refuse(response.StatusCode, "%s answered %s, and not as a hub does; check the address", c.base, response.Status)
	}
	for _, each := range problem.Errors {
		problem.Detail += fmt.Sprintf("; %s: %s", each.Location, each.Message)
	}
	return &Refusal{response.StatusCode, problem.Detail}
}

// Enrol has the hub accept an agent's new secret.
func (c *Client) Enrol(ctx context.Context, enrolment Enrolment) error {
	_, err := Call[struct{}](ctx, c, http.MethodPost, "/enrol", enrolment)
	return err
}

// Report sends an agent's report.
func (c *Client) Report(ctx context.Context, report Report) (Answer, error) {
	return Call[Answer](ctx, c, http.MethodPost, "/report", report)
}

// HeadStart fetches the habits of the agent's room.
func (c *Client) HeadStart(ctx context.Context) (*hazard.HeadStart, error) {
	return Call[*hazard.HeadStart](ctx, c, http.MethodGet, "/head-start", nil)
}

// Forget erases the history of the agent's machine. Erased is as in a report.
func (c *Client) Forget(ctx context.Context, erased time.Time) error {
	_, err := Call[struct{}](ctx, c, http.MethodDelete, "/history?erased="+erased.UTC().Format(time.RFC3339Nano), nil)
	return err
}

// Reserve asks for a reservation.
func (c *Client) Reserve(ctx context.Context, request Request) (Reservation, error) {
	return Call[Reservation](ctx, c, http.MethodPost, "/reservations", request)
}

// Reservations lists the caller's reservations, or everyone's for an admin.
func (c *Client) Reservations(ctx context.Context) (Reservations, error) {
	return Call[Reservations](ctx, c, http.MethodGet, "/reservations", nil)
}

// Reservation fetches one reservation.
func (c *Client) Reservation(ctx context.Context, id string) (Reservation, error) {
	return Call[Reservation](ctx, c, http.MethodGet, "/reservations/"+url.PathEscape(id), nil)
}

// Replace accepts replacements for the machines that a reservation has lost.
func (c *Client) Replace(ctx context.Context, id string, terms Terms) (Reservation, error) {
	return Call[Reservation](ctx, c, http.MethodPost, "/reservations/"+url.PathEscape(id)+"/replace", terms)
}

// Cancel ends a reservation.
func (c *Client) Cancel(ctx context.Context, id string) error {
	_, err := Call[struct{}](ctx, c, http.MethodDelete, "/reservations/"+url.PathEscape(id), nil)
	return err
}
