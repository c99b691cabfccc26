package sensor

import (
	"cmp"
	"slices"
	"time"

	"sublet/internal/host/proc"

	"github.com/jezek/xgb"
	"github.com/jezek/xgb/res"
	"github.com/jezek/xgb/xproto"
)

// saverSuspensions finds the clients that have suspended the X server's screen
// saver, as film players do, and as light-locker does for those that ask it on
// D-Bus. No request tells of that, but each suspension is one of its client's
// resources, and those can be listed.
type saverSuspensions struct {
	machine
	conn *xgb.Conn
	// kind names the resource's type, and is 0 if the server lists no resources.
	kind   xproto.Atom
	looked time.Time
	found  string
}

func newSaverSuspensions(m machine, conn *xgb.Conn) *saverSuspensions {
	const kind = "SaverSuspend"
	s := &saverSuspensions{machine: m, conn: conn}
	if ok, _ := useExtension(conn, "X-Resource"); ok {
		if atom, _ := xproto.InternAtom(conn, false, uint16(len(kind)), kind).Reply(); atom != nil {
			s.kind = atom.Atom
		}
	}
	return s
}

// holder names a program of the owner's that has suspended the screen saver, or
// returns nothing. It asks the server again only at the slow period.
func (s *saverSuspensions) holder(f *feed) string {
	if s.kind != 0 && (s.found != "" || time.Since(s.looked) >= f.currentPeriod(slowPeriod())) {
		s.found, s.looked = s.find(), time.Now()
	}
	return s.found
}

func (s *saverSuspensions) find() string {
	list, _ := res.QueryClients(s.conn).Reply()
	if list == nil {
		return ""
	}
	asked := make([]res.QueryClientResourcesCookie, len(list.Clients))
	for i, client := range list.Clients {
		asked[i] = res.QueryClientResources(s.conn, client.ResourceBase)
	}
	for i, client := range list.Clients {
		// A client that has just left gives an error.
		owned, _ := asked[i].Reply()
		if owned == nil || !slices.ContainsFunc(owned.Types, func(t res.Type) bool { return t.ResourceType == s.kind }) {
			continue
		}
		if pid := s.processOf(client); pid == 0 || !s.isGuest(pid) {
			return cmp.Or(proc.Value(s.process(pid).Path("comm")), "a program")
		}
	}
	return ""
}

// processOf returns 0 for a client on another machine.
func (s *saverSuspensions) processOf(client res.Client) int {
	reply, _ := res.QueryClientIds(s.conn, 1, []res.ClientIdSpec{{Client: client.ResourceBase, Mask: res.ClientIdMaskLocalClientPID}}).Reply()
	if reply == nil || len(reply.Ids) == 0 || len(reply.Ids[0].Value) == 0 {
		return 0
	}
	return int(reply.Ids[0].Value[0])
}
