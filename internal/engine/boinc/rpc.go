package boinc

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
)

const (
	// endOfMessage follows every request and every reply.
	endOfMessage = '\x03'
	// maxReply is room for the active tasks of a machine with a thousand cores.
	maxReply = 4 << 20
)

var errUnauthorized = errors.New("the client refused the password")

// rpcError is an error that the client reported, in its own words.
type rpcError string

func (e rpcError) Error() string { return fmt.Sprintf("the client answered %.200q", string(e)) }

// reply holds whatever sublet reads from any reply.
type reply struct {
	XMLName      xml.Name  `xml:"boinc_gui_rpc_reply"`
	Error        *rpcError `xml:"error"`
	Unauthorized *struct{} `xml:"unauthorized"`
	Authorized   *struct{} `xml:"authorized"`
	Success      *struct{} `xml:"success"`
	// Status is how older clients say whether they wrote the override file.
	Status  *int    `xml:"status"`
	Nonce   string  `xml:"nonce"`
	Version version `xml:"server_version"`
	Modes   *modes  `xml:"cc_status"`
	Prefs   *prefs  `xml:"global_preferences"`
	Tasks   []task  `xml:"results>result>active_task"`
	// body is the text inside the outer element, byte for byte.
	body string
}

type version struct {
	Major   int `xml:"major"`
	Minor   int `xml:"minor"`
	Release int `xml:"release"`
}

// session is one connection to the client's GUI RPC port.
type session struct {
	ctx  context.Context
	conn net.Conn
	in   *bufio.Reader
}

// dial connects. The connection is closed when ctx ends, and not before.
func dial(ctx context.Context, address string) (*session, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	return &session{ctx, conn, bufio.NewReader(conn)}, nil
}

// authorize proves the password without sending it. MD5 is the protocol's choice.
func (s *session) authorize(password string) error {
	challenge, err := s.call("auth1", "")
	if err != nil {
		return err
	}
	result, err := s.call("auth2", fmt.Sprintf("<nonce_hash>%x</nonce_hash>", md5.Sum([]byte(challenge.Nonce+password))))
	if err == nil && result.Authorized == nil {
		return errUnauthorized
	}
	return err
}

// call makes one request. The client's parser is not a full one: it wants an
// empty element written with no space before its slash.
func (s *session) call(name, body string) (reply, error) {
	request := "<" + name + "/>"
	if body != "" {
		request = fmt.Sprintf("<%s>\n%s\n</%[1]s>", name, body)
	}
	var answer reply
	_, err := fmt.Fprintf(s.conn, "<boinc_gui_rpc_request>\n%s\n</boinc_gui_rpc_request>\n%c", request, endOfMessage)
	if err == nil {
		answer, err = readReply(s.in)
	}
	if err != nil {
		return reply{}, fmt.Errorf("%s: %w", name, cmp.Or(context.Cause(s.ctx), err))
	}
	return answer, nil
}

// command makes a request that changes something.
func (s *session) command(name, body string) error {
	answer, err := s.call(name, body)
	if err == nil && answer.Success == nil && (answer.Status == nil || *answer.Status != 0) {
		return fmt.Errorf("%s: %w", name, rpcError(answer.body))
	}
	return err
}

func readReply(in *bufio.Reader) (reply, error) {
	var text []byte
	for {
		part, err := in.ReadSlice(endOfMessage)
		text = append(text, part...)
		switch {
		case len(text) > maxReply:
			return reply{}, fmt.Errorf("the reply is longer than %d MiB, which is the limit", maxReply>>20)
		case err == nil:
			return parseReply(text[:len(text)-1])
		case errors.Is(err, io.EOF):
			return reply{}, errors.New("the client hung up")
		case !errors.Is(err, bufio.ErrBufferFull):
			return reply{}, err
		}
	}
}

func parseReply(text []byte) (reply, error) {
	var answer reply
	if err := newDecoder(text).Decode(&answer); err != nil {
		return reply{}, fmt.Errorf("the reply is not a BOINC client's: %w", err)
	}
	switch {
	case answer.Unauthorized != nil:
		return reply{}, errUnauthorized
	case answer.Error != nil:
		return reply{}, *answer.Error
	}
	_, body, _ := strings.Cut(string(text), "<boinc_gui_rpc_reply>")
	answer.body = strings.TrimSpace(strings.TrimSuffix(strings.TrimSpace(body), "</boinc_gui_rpc_reply>"))
	return answer, nil
}

// newDecoder reads BOINC's XML, which may be in any encoding and leaves some
// ampersands bare. Nothing that sublet needs is outside ASCII, so other bytes
// are masked one for one, which keeps offsets true.
func newDecoder(text []byte) *xml.Decoder {
	masked := bytes.Clone(text)
	for i, b := range masked {
		if b > '~' {
			masked[i] = '?'
		}
	}
	decoder := xml.NewDecoder(bytes.NewReader(masked))
	decoder.Strict = false
	decoder.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	return decoder
}
