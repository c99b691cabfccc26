package hub

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"sublet/internal/hub/store"
	"sublet/internal/hubapi"
	"sublet/internal/model/preload"
)

// maxReplayed bounds the requests that a starting hub replays to its policy.
const maxReplayed = 200_000

// preloader is the hub's state for loading images in advance.
type preloader struct {
	state atomic.Pointer[imageState]

	// The hub's booking lock guards planner, its catalogue in planned, and excluded,
	// which says until when a machine is hidden from the planner.
	planner  *preload.Planner
	planned  []preload.Image
	excluded map[string]time.Time

	// waiters has a channel for each machine, which is closed when that machine's order changes.
	waiters sync.Map
	// closing is closed, by close, when the hub stops its background tasks.
	closing chan struct{}
	close   func()
}

// loadImageState reads the catalogue and the orders, and teaches the policy the past.
func (h *Hub) loadImageState() error {
	catalogue, err := readCatalogue(h.store)
	if err != nil {
		return err
	}
	orders, err := h.store.Orders()
	if err != nil {
		return err
	}
	requests, err := h.store.WalkIns(maxReplayed)
	if err != nil {
		return err
	}
	d, s := &h.images, &imageState{catalogue: catalogue, orders: map[string]store.Order{}}
	for _, o := range orders {
		s.orders[o.Machine] = o
	}
	d.state.Store(s)
	d.planned, d.excluded, d.closing = catalogue.forPlanner(), map[string]time.Time{}, make(chan struct{})
	d.close = sync.OnceFunc(func() { close(d.closing) })
	settings := h.options.Preload
	settings.Zone = h.options.Zone
	if d.planner, err = preload.NewPlanner(settings, d.planned); err != nil {
		return err
	}
	for _, r := range requests {
		d.planner.Observe(preload.Request{Arrival: r.At, Image: r.Image})
	}
	return nil
}

func (h *Hub) orderOf(machine string) store.Order { return h.images.state.Load().orders[machine] }

func showOrder(o store.Order) hubapi.Order {
	return hubapi.Order{ID: o.ID, Image: o.Image}
}

// orderFor returns nil for a machine whose agent loads no images.
func (h *Hub) orderFor(m *machine, now time.Time) *hubapi.Instruction {
	if m.lastStatus().Loader == nil {
		return nil
	}
	o := h.orderOf(m.Name)
	return &hubapi.Instruction{Order: showOrder(o), InUse: used(o, now)}
}

// AwaitOrder returns the order of the agent's machine, as soon as that has another
// ID, or else after the wait. Waiting costs the hub no work.
func (h *Hub) AwaitOrder(ctx context.Context, caller Caller, orderID string, wait time.Duration) (hubapi.Order, error) {
	if err := caller.Require(hubapi.Agent); err != nil {
		return hubapi.Order{}, err
	}
	// The channel is taken first, so that no change falls between the look and the wait.
	changed, _ := h.images.waiters.LoadOrStore(caller.Name, make(chan struct{}))
	if h.orderOf(caller.Name).ID == orderID {
		select {
		case <-changed.(chan struct{}):
		case <-time.After(min(wait, hubapi.OrderWait)):
		case <-h.images.closing:
		case <-ctx.Done():
		}
	}
	return showOrder(h.orderOf(caller.Name)), nil
}

func (d *preloader) notify(machine string) {
	if changed, waiting := d.waiters.LoadAndDelete(machine); waiting {
		close(changed.(chan struct{}))
	}
}
