package presence

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"sublet/internal/format/requestlog"
	"sublet/internal/format/table"
)

var (
	stateColumn = table.Column{"state", "status", "new state", "computer state", "event", "event type", "action", "activity"}
	timeColumn  = table.Column{"time", "timestamp", "date time", "date and time", "datestamp", "changed at", "event time", "when", "date"}
)

// slowestPoll is the longest time between two rows of "in use" that are taken to
// tell of the same stay. Further apart, the log-out between them is missing.
const slowestPoll = 90 * time.Minute

// machineState is what a row of an export of state changes says.
type machineState uint8

// When changes share an instant, they are taken in this order.
const (
	stateFree machineState = iota + 1
	stateOffline
	stateRestarted
	stateInUse
)

func stateOf(cell string) machineState {
	switch table.FoldName(cell) {
	case "inuse", "used", "busy", "occupied", "active", "present", "login", "logon", "loggedin", "loggedon", "signin", "unlock", "unlocked":
		return stateInUse
	case "available", "free", "idle", "vacant", "absent", "away", "logout", "logoff", "loggedout", "loggedoff", "signout", "lock", "locked":
		return stateFree
	case "offline", "off", "poweredoff", "poweroff", "shutdown", "down", "unknown", "unavailable", "maintenance", "crash":
		return stateOffline
	case "restarted", "restart", "reboot", "rebooted", "boot", "startup", "poweron", "poweredon":
		return stateRestarted
	}
	return 0
}

type stateChange struct {
	unixNano int64
	offset   int32
	line     int32
	state    machineState
}

func (c stateChange) time() time.Time {
	return time.Unix(0, c.unixNano).In(time.FixedZone("", int(c.offset)))
}

// sniffStates leaves a table with a start and an end to the reader of sessions,
// whatever else it has.
func sniffStates(in *table.Input) bool {
	_, bare := headerlessStates(in)
	return !sniffSessions(in) && !in.HasHeader(requestlog.ImageColumn) && (bare || in.HasHeader(timeColumn, stateColumn))
}

// headerlessStates finds a first row of just a time, a state and a machine, in any order.
func headerlessStates(in *table.Input) (table.Layout, bool) {
	for found, cells := range in.HeadRows {
		at, state := slices.IndexFunc(cells, table.LooksLikeTime), slices.IndexFunc(cells, func(cell string) bool { return stateOf(cell) != 0 })
		if len(cells) >= 3 && table.Blank(cells[3:]) && at >= 0 && state >= 0 {
			found.Index = []int{at, state, 3 - at - state}
			return found, true
		}
	}
	return table.Layout{}, false
}

func openStateChanges(in *table.Input) (*table.Reader, error) {
	if found, bare := headerlessStates(in); bare && len(in.Columns) == 0 && !in.HasHeader(timeColumn, stateColumn) {
		in.Summary.Notef("It has no header. By their contents, column %d is the machine, %d its state and %d the time.",
			found.Index[2]+1, found.Index[1]+1, found.Index[0]+1)
		return in.TableAt(found, []table.Column{timeColumn, stateColumn, MachineColumn}, 3), nil
	}
	return machineTable(in, timeColumn, stateColumn)
}

func readStates(in *table.Input, b *Builder) error {
	rows, err := openStateChanges(in)
	if err != nil {
		return err
	}
	changes := map[*machineLog][]stateChange{}
	err = rows.Each(func(cells []string) error {
		state := stateOf(cells[1])
		switch {
		case state == 0:
			return fmt.Errorf("the state %.40q is not known; replace it by in-use, available, offline or restarted", cells[1])
		case len(cells) > 3 && (state == stateInUse || state == stateFree) && isService(in, cells[3]):
			rows.Skip(serviceLogins)
			return nil
		}
		m, err := b.machine(cells[2])
		if err != nil {
			return err
		}
		at, err := b.parseTime("time", cells[0])
		changes[m] = append(changes[m], stateChange{at.UnixNano(), offsetAt(at).seconds, int32(rows.Line), state})
		return err
	})
	if err != nil {
		return err
	}
	for m, own := range changes {
		addStates(m, own)
	}
	return nil
}

// addStates adds one machine's changes. Each state lasts until the next.
func addStates(m *machineLog, changes []stateChange) {
	slices.SortFunc(changes, func(a, b stateChange) int {
		return cmp.Or(cmp.Compare(a.unixNano, b.unixNano), cmp.Compare(a.state, b.state))
	})
	changes = slices.CompactFunc(changes, func(a, b stateChange) bool { return a.unixNano == b.unixNano && a.state == b.state })
	for i, change := range changes {
		var next stateChange
		var until time.Time
		if i+1 < len(changes) {
			next, until = changes[i+1], changes[i+1].time()
		}
		switch {
		case change.state == stateOffline:
			m.addGap(change.time(), until)
		case change.state != stateInUse:
		case next.state == 0, next.state == stateRestarted, next.state == stateInUse && until.Sub(change.time()) > slowestPoll:
			m.addUnclosed(int(change.line), change.time(), until)
		default:
			m.addSession(int(change.line), change.time(), until)
		}
	}
}
