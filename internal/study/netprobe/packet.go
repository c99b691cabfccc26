package netprobe

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"net/netip"
)

const (
	// MaxHops bounds a ring, and so the work that one datagram can cause.
	MaxHops = 16
	// maxDatagram is the largest probe that is answered.
	maxDatagram = 1500

	packetMagic   = "sublet\x00\x01"
	headerBytes   = len(packetMagic) + 3 + 8 + 4
	addressBytes  = 16 + 2
	checksumBytes = 4
)

type packetKind byte

// A reply differs from its probe, so two reflectors cannot be set to answer each
// other. Traffic is the load generator's, and is never answered.
const (
	kindProbe packetKind = iota + 1
	kindReply
	kindTraffic
)

// packet is a probe, a reply or generated traffic. On the wire, in network byte order,
// it is the magic, kind, hop, length of the route, session, number, route,
// padding of zeros, and a CRC-32 of all that.
type packet struct {
	kind    packetKind
	session uint64
	number  uint32
	// route is empty for a plain probe. In a ring it lists where each reflector
	// sends the packet next, and hop counts the reflectors passed. The first
	// reflector writes the sender's address into the last place.
	route []netip.AddrPort
	hop   int
}

// encode pads the packet to size, if it is shorter.
func (p packet) encode(size int) []byte {
	wire := append(make([]byte, 0, size), packetMagic...)
	wire = append(wire, byte(p.kind), byte(p.hop), byte(len(p.route)))
	wire = binary.BigEndian.AppendUint64(wire, p.session)
	wire = binary.BigEndian.AppendUint32(wire, p.number)
	for _, stop := range p.route {
		address := stop.Addr().As16()
		wire = binary.BigEndian.AppendUint16(append(wire, address[:]...), stop.Port())
	}
	return withChecksum(append(wire, make([]byte, max(0, size-len(wire)-checksumBytes))...))
}

func withChecksum(body []byte) []byte {
	return binary.BigEndian.AppendUint32(body, crc32.ChecksumIEEE(body))
}

// decodePacket reports false for anything but a whole packet of ours.
func decodePacket(wire []byte) (packet, bool) {
	if len(wire) < headerBytes+checksumBytes || !bytes.HasPrefix(wire, []byte(packetMagic)) {
		return packet{}, false
	}
	end := len(wire) - checksumBytes
	header, rest := wire[len(packetMagic):headerBytes], wire[headerBytes:end]
	p := packet{kind: packetKind(header[0]), hop: int(header[1]), session: binary.BigEndian.Uint64(header[3:]), number: binary.BigEndian.Uint32(header[11:])}
	stops := int(header[2])
	if binary.BigEndian.Uint32(wire[end:]) != crc32.ChecksumIEEE(wire[:end]) || stops > MaxHops || p.hop > stops || len(rest) < stops*addressBytes {
		return packet{}, false
	}
	for range stops {
		p.route = append(p.route, netip.AddrPortFrom(netip.AddrFrom16([16]byte(rest)).Unmap(), binary.BigEndian.Uint16(rest[16:])))
		rest = rest[addressBytes:]
	}
	return p, true
}
