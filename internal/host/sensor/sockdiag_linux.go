package sensor

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The layout of struct inet_diag_req_v2 and inet_diag_msg; see sock_diag(7).
const (
	diagIDSize      = 48
	diagRequestSize = 8 + diagIDSize
	diagMessageSize = 24 + diagIDSize
	diagInodeOffset = 20 + diagIDSize
	// diagInfo is INET_DIAG_INFO, the attribute that holds a struct tcp_info.
	diagInfo = 2
)

// socketID names a TCP socket to the kernel: its family, and a struct
// inet_diag_sockid, whose cookie is never used twice.
type socketID struct {
	family uint8
	raw    [diagIDSize]byte
}

func (id socketID) local() netip.AddrPort { return id.end(id.raw[0:2], id.raw[4:20]) }
func (id socketID) peer() netip.AddrPort  { return id.end(id.raw[2:4], id.raw[20:36]) }

func (id socketID) end(port, address []byte) netip.AddrPort {
	if id.family == unix.AF_INET {
		address = address[:4]
	}
	addr, _ := netip.AddrFromSlice(address)
	return netip.AddrPortFrom(addr.Unmap(), binary.BigEndian.Uint16(port))
}

// tcpSocket is what any user may know of a socket.
type tcpSocket struct {
	id    socketID
	inode uint32
	// received counts the bytes of data, without acknowledgements.
	received uint64
}

// sockDiag asks the kernel about the TCP sockets of this network namespace.
type sockDiag struct {
	fd  int
	buf []byte
}

func openSockDiag() (*sockDiag, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	return &sockDiag{fd, make([]byte, 32<<10)}, nil
}

func (d *sockDiag) close() { _ = unix.Close(d.fd) }

// list returns the sockets in one state, such as unix.BPF_TCP_LISTEN. For
// established ones the kernel walks its whole hash table, so it is slow.
func (d *sockDiag) list(state int) ([]tcpSocket, error) {
	v4, err := d.ask(socketID{family: unix.AF_INET}, 1<<state, unix.NLM_F_DUMP)
	if err != nil {
		return nil, err
	}
	v6, err := d.ask(socketID{family: unix.AF_INET6}, 1<<state, unix.NLM_F_DUMP)
	return append(v4, v6...), err
}

// get looks one socket up, and reports false if it has closed.
func (d *sockDiag) get(id socketID) (tcpSocket, bool) {
	found, err := d.ask(id, 0, 0)
	if err != nil || len(found) != 1 {
		return tcpSocket{}, false
	}
	return found[0], true
}

func (d *sockDiag) ask(id socketID, states uint32, flags uint16) ([]tcpSocket, error) {
	request := make([]byte, unix.NLMSG_HDRLEN+diagRequestSize)
	binary.NativeEndian.PutUint32(request, uint32(len(request)))
	binary.NativeEndian.PutUint16(request[4:], unix.SOCK_DIAG_BY_FAMILY)
	binary.NativeEndian.PutUint16(request[6:], unix.NLM_F_REQUEST|flags)
	body := request[unix.NLMSG_HDRLEN:]
	body[0], body[1], body[2] = id.family, unix.IPPROTO_TCP, 1<<(diagInfo-1)
	binary.NativeEndian.PutUint32(body[4:], states)
	copy(body[8:], id.raw[:])
	if _, err := unix.Write(d.fd, request); err != nil {
		return nil, os.NewSyscallError("sock_diag", err)
	}
	var sockets []tcpSocket
	for {
		size, err := unix.Read(d.fd, d.buf)
		if err != nil {
			return nil, os.NewSyscallError("sock_diag", err)
		}
		part, done, err := parseDiagReply(d.buf[:size])
		sockets = append(sockets, part...)
		if err != nil || done || flags&unix.NLM_F_DUMP == 0 {
			return sockets, err
		}
	}
}

// parseDiagReply reads one datagram, and reports whether it ends a dump.
func parseDiagReply(reply []byte) (sockets []tcpSocket, done bool, err error) {
	if len(reply)%unix.NLMSG_ALIGNTO != 0 {
		return nil, true, errShortDiagReply
	}
	messages, err := syscall.ParseNetlinkMessage(reply)
	if err != nil {
		return nil, true, errShortDiagReply
	}
	for _, m := range messages {
		switch last := m.Header.Type == unix.NLMSG_DONE || m.Header.Type == unix.NLMSG_ERROR; {
		case last && len(m.Data) >= 4:
			if code := int32(binary.NativeEndian.Uint32(m.Data)); code < 0 {
				return nil, true, os.NewSyscallError("sock_diag", unix.Errno(-code))
			}
			return sockets, true, nil
		case len(m.Data) < diagMessageSize:
			return nil, true, errShortDiagReply
		}
		sockets = append(sockets, parseDiagMessage(m.Data))
	}
	return sockets, false, nil
}

var errShortDiagReply = errors.New("the kernel's list of sockets is cut short")

// parseDiagMessage leaves the count at zero if the kernel gives none.
func parseDiagMessage(message []byte) tcpSocket {
	s := tcpSocket{
		id:    socketID{message[0], [diagIDSize]byte(message[4:])},
		inode: binary.NativeEndian.Uint32(message[diagInodeOffset:]),
	}
	for rest := message[diagMessageSize:]; len(rest) >= unix.SizeofRtAttr; {
		size, kind := int(binary.NativeEndian.Uint16(rest)), binary.NativeEndian.Uint16(rest[2:])
		if size < unix.SizeofRtAttr || size > len(rest) {
			break
		}
		if kind == diagInfo {
			// The structure grows with the kernel's version.
			var info unix.TCPInfo
			copy((*[unix.SizeofTCPInfo]byte)(unsafe.Pointer(&info))[:], rest[unix.SizeofRtAttr:size])
			s.received = info.Bytes_received
		}
		rest = rest[min((size+unix.RTA_ALIGNTO-1)&^(unix.RTA_ALIGNTO-1), len(rest)):]
	}
	return s
}
