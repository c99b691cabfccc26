package gpu

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"sublet/internal/host/proc"
)

const (
	// Period is how often a Meter should be read. It is longer than the kernel's drivers
	// wait before they put an idle card to sleep, so reading keeps none awake.
	Period = 15 * time.Second
	// rescanEvery is the number of readings in which each process's descriptors are listed
	// once. A process is listed at each of its first two as well.
	rescanEvery = 8
	// smiRest is the least time between two questions about idle NVIDIA cards, in which they
	// can fall asleep. It grows until nvidia-smi takes a core's smiBudget, up to smiLongestRest.
	smiRest, smiLongestRest = time.Minute, time.Hour
	smiBudget               = 0.0008
	// Busy is the share of a card's time above which it is at work, and not just ticking over.
	Busy = 0.25
)

// Meter measures the owner's use of the cards. One goroutine may use it at a time.
type Meter struct {
	*machine
	isGuest func(pid int) bool

	at       time.Time
	readings int
	holders  map[int]holder
	// engines holds, for each card that was awake, the counters of its clients.
	engines map[string]map[string]map[string]engine
	// smiShare and smiErr are nvidia-smi's latest answer, which stands until smiDue.
	smiShare float64
	smiErr   error
	smiDue   time.Time
	// smiUsers had the cards open when it was asked, at smiAsked.
	smiUsers []int
	smiAsked time.Time
}

// holder is a process, with the GPU devices that it had open when it was last listed.
type holder struct {
	handles []handle
	listed  int
}

// NewMeter returns a meter for the machine whose proc and sys folders are under root.
// isGuest tells the processes whose use is not the owner's.
func NewMeter(root string, isGuest func(pid int) bool) *Meter {
	m := system
	if root != m.root {
		m = newMachine(root)
	}
	return &Meter{machine: m, isGuest: isGuest}
}

// Use is one reading of a Meter.
type Use struct {
	Cards int
	// Share is the part of the time since the last reading, from 0 to 1, in which the
	// busiest engine of any card worked for the owner. For some drivers it is a sample.
	Share float64
}

// Read takes a reading, and leaves a sleeping card alone. It may wait seconds for
// nvidia-smi. An error is about NVIDIA's cards, and the reading holds for the others.
func (m *Meter) Read(ctx context.Context, now time.Time) (Use, error) {
	cards := m.cards()
	use, awake := Use{Cards: len(cards)}, cards.where(func(c Card) bool { return !c.asleep() })
	before, elapsed := m.engines, now.Sub(m.at)
	m.engines, m.at = map[string]map[string]map[string]engine{}, now
	if len(awake) > 0 {
		m.listHolders()
	}
	for _, card := range awake {
		if card.vendor != nvidia {
			use.Share = max(use.Share, m.drmShare(card, before[card.ID], elapsed), m.computeShare(card))
		}
	}
	if cards := awake.of(nvidia); len(cards) == 0 {
		m.smiShare, m.smiErr = 0, nil
	} else if m.smiIsDue(cards, now) {
		m.askSMI(ctx, cards, now)
	}
	use.Share = min(1, max(use.Share, m.smiShare))
	return use, m.smiErr
}

func (m *Meter) listHolders() {
	pids, _ := m.processes().PIDs()
	holders := make(map[int]holder, len(pids))
	for _, pid := range pids {
		h := m.holders[pid]
		if h.listed < 2 || (pid+m.readings)%rescanEvery == 0 {
			h = holder{handlesOf(m.processes().Dir(pid)), h.listed + 1}
		}
		holders[pid] = h
	}
	m.holders = holders
	m.readings++
}

// desktopPrograms begin the names of the compositors, lock screens and screen savers. They
// draw while nobody is there, and on a card at its slowest clock that can look like work.
var desktopPrograms = []string{
	"Xorg", "Xwayland", "gnome-shell", "mutter", "kwin", "plasmashell", "kscreenlocker", "xfwm4", "picom", "marco", "cinnamon",
	"sway", "Hyprland", "hyprlock", "weston", "cosmic-comp", "niri", "labwc", "xscreensaver", "xfce4-screensav", "mate-screensave",
}

func (m *Meter) isOwners(pid int) bool {
	process := m.processes().Dir(pid)
	name := proc.Value(process.Path("comm"))
	isDesktops := slices.ContainsFunc(desktopPrograms, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	// Each of xscreensaver's animations is a program with a name of its own.
	return !isDesktops && !strings.Contains(process.Link("exe"), "/xscreensaver/") && !m.isGuest(pid)
}

// drmShare compares the counters of a card's clients with those of the last reading.
func (m *Meter) drmShare(card Card, before map[string]map[string]engine, elapsed time.Duration) (busiest float64) {
	// logind keeps a descriptor of the compositor's client, so one holder can excuse a client.
	clients, excused := map[string]map[string]engine{}, map[string]bool{}
	for pid, h := range m.holders {
		for _, c := range card.clientsOf(m.processes().Dir(pid), h.handles) {
			clients[c.id], excused[c.id] = c.engines, excused[c.id] || !m.isOwners(pid)
		}
	}
	shares := map[string]float64{}
	for id, engines := range clients {
		for name, e := range engines {
			last, known := before[id][name]
			// A counter may step back for a while, and the larger value then stands.
			e.busy = max(e.busy, last.busy)
			engines[name] = e
			passed := int64(elapsed)
			if e.cycles > 0 {
				passed = e.cycles - last.cycles
			}
			if known && !excused[id] && passed > 0 {
				shares[name] += float64(e.busy-last.busy) / float64(passed) / float64(e.capacity)
				busiest = max(busiest, shares[name])
			}
		}
	}
	m.engines[card.ID] = clients
	return busiest
}

// computeShare is for ROCm, whose queues pass the kernel's counters by. All of the card's
// work is then the owner's, if they compute on it and no guest has it open.
func (m *Meter) computeShare(card Card) float64 {
	for pid, h := range m.holders {
		computes := slices.ContainsFunc(h.handles, func(h handle) bool { return h.node == computeNode })
		if computes && card.openedBy(h.handles) && m.isOwners(pid) && !m.guestHolds(card) {
			return float64(proc.Number(card.value("gpu_busy_percent"))) / 100
		}
	}
	return 0
}

func (m *Meter) guestHolds(card Card) bool {
	for pid := range m.holders {
		// A guest that has only just opened the card must not pass for the owner.
		if m.isGuest(pid) && card.openedBy(handlesOf(m.processes().Dir(pid))) {
			return true
		}
	}
	return false
}

// smiIsDue cuts a long rest short for a new process. A long one comes of cards that nobody
// has open, which the driver must set up for each question.
func (m *Meter) smiIsDue(cards Cards, now time.Time) bool {
	return !now.Before(m.smiDue) || now.Sub(m.smiAsked) >= smiRest && !slices.Equal(m.usersOf(cards), m.smiUsers)
}

// usersOf lists the processes, other than the guest's, that have any of the cards open.
func (m *Meter) usersOf(cards Cards) (pids []int) {
	for pid, h := range m.holders {
		if slices.ContainsFunc(cards, func(c Card) bool { return c.openedBy(h.handles) }) && !m.isGuest(pid) {
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	return pids
}

// askSMI renews smiShare.
func (m *Meter) askSMI(ctx context.Context, cards Cards, now time.Time) {
	spent, wasBusy := m.smi.spent.Load(), m.smiShare > Busy
	m.smiShare, m.smiErr = m.nvidiaShare(ctx, cards)
	rest := time.Duration(float64(m.smi.spent.Load()-spent) / smiBudget)
	m.smiUsers, m.smiAsked, m.smiDue = m.usersOf(cards), now, now.Add(min(max(rest, smiRest), smiLongestRest))
	if m.smiShare > Busy && !wasBusy {
		// One second's sample may have caught a mere burst.
		m.smiDue = now
	}
}

func (m *Meter) nvidiaShare(ctx context.Context, cards Cards) (busiest float64, err error) {
	processes, err := m.smi.processes(ctx, cards)
	if errors.Is(err, errHung) {
		return 0, err
	} else if err != nil {
		return m.wholeShare(ctx, cards)
	}
	shares := map[int]float64{}
	for _, p := range processes {
		// A process that has ended may have been the guest's.
		if m.processes().Dir(p.pid).Read("comm") != "" && m.isOwners(p.pid) {
			shares[p.index] += p.share
			busiest = max(busiest, shares[p.index])
		}
	}
	return busiest, nil
}

// wholeShare is for a driver that does not tell processes apart. It takes all the work of
// the cards that no guest has open.
func (m *Meter) wholeShare(ctx context.Context, cards Cards) (busiest float64, err error) {
	cards = cards.where(func(c Card) bool { return !m.guestHolds(c) })
	if len(cards) == 0 {
		return 0, nil
	}
	rows, err := m.smi.query(ctx, cards, "utilization.gpu")
	for _, row := range rows {
		busiest = max(busiest, float64(proc.Number(row[0]))/100)
	}
	return busiest, err
}
