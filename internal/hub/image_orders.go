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

// mostRecalled bounds the requests that a starting hub replays to its policy.
const mostRecalled = 200_000

// depot is the hub's side of preloading.
type depot struct {
	stock atomic.Pointer[stock]

	// The hub's booking lock guards planner, its catalogue in planned, and passedOver,
	// which says until when a machine is kept from it.
	planner    *preload.Planner
	planned    []preload.Image
	passedOver map[string]time.Time

	// bells are by machine. Each is closed when that machine's order changes.
	bells sync.Map
	// closing is closed, by close, when the hub stops its chores.
	closing chan struct{}
	close   func()
}

// recallImages reads the catalogue and the orders, and teaches the policy the past.
func (h *Hub) recallImages() error {
	catalogue, err := readCatalogue(h.store)
	if err != nil {
		return err
	}
	orders, err := h.store.Orders()
	if err != nil {
		return err
	}
	requests, err := h.store.WalkIns(mostRecalled)
	if err != nil {
		return err
	}
	d, s := &h.images, &stock{catalogue: catalogue, orders: map[string]store.Order{}}
	for _, o := range orders {
		s.orders[o.Machine] = o
	}
	d.stock.Store(s)
	d.planned, d.passedOver, d.closing = catalogue.forPlanner(), map[string]time.Time{}, make(chan struct{})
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

func (h *Hub) orderOf(machine string) store.Order { return h.images.stock.Load().orders[machine] }

func showOrder(o store.Order) hubapi.Order {
	return hubapi.Order{Ticket: o.Ticket, Image: hubapi.Image(o.Image)}
}

// orderFor returns nil for a machine whose agent loads no images.
func (h *Hub) orderFor(m *machine, now time.Time) *hubapi.Instruction {
	if m.said().Shelf == nil {
		return nil
	}
	o := h.orderOf(m.Name)
	return &hubapi.Instruction{Order: showOrder(o), InUse: used(o, now)}
}

// AwaitOrder returns the order of the agent's machine, as soon as that has another
// ticket, or else after the wait. Waiting costs the hub no work.
func (h *Hub) AwaitOrder(ctx context.Context, caller Caller, ticket string, wait time.Duration) (hubapi.Order, error) {
	if err := caller.Must(hubapi.Agent); err != nil {
		return hubapi.Order{}, err
	}
	// The bell is taken first, so that no change falls between the look and the wait.
	bell, _ := h.images.bells.LoadOrStore(caller.Name, make(chan struct{}))
	if h.orderOf(caller.Name).Ticket == ticket {
		select {
		case <-bell.(chan struct{}):
		case <-time.After(min(wait, hubapi.OrderWait)):
		case <-h.images.closing:
		case <-ctx.Done():
		}
	}
	return showOrder(h.orderOf(caller.Name)), nil
}

func (d *depot) ring(machine string) {
	if bell, waiting := d.bells.LoadAndDelete(machine); waiting {
		close(bell.(chan struct{}))
	}
}
