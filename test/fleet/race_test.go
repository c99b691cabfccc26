//go:build linux

package fleet

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"sublet/internal/hubapi"
	"sublet/internal/model/timeline"
	"sublet/test/desk"
	"sublet/test/testenv"
)

const racers = 50

// race is many clients that want the same machines.
type race struct {
	*desk.Server
	admin *hubapi.Client
	start time.Time

	mu           sync.Mutex
	acknowledged []hubapi.Reservation
	refused      int
}

func newRace(t *testing.T, machines int) *race {
	t.Parallel()
	r := &race{Server: desk.NewServer(t), start: time.Now().Add(time.Hour).Truncate(time.Hour).Add(time.Hour)}
	importTrace(r.Server, testenv.Lab(machines, 14))
	r.admin = r.Client(hubapi.Admin, "root")
	return r
}

// ask returns false if no answer came.
func (r *race) ask(ctx context.Context, request hubapi.Request) bool {
	reservation, err := r.admin.Reserve(ctx, request)
	r.mu.Lock()
	defer r.mu.Unlock()
	switch status := hubapi.StatusOf(err); {
	case err == nil:
		r.acknowledged = append(r.acknowledged, reservation)
	case status == http.StatusConflict:
		r.refused++
	case status == 0:
		return false
	case status != http.StatusTooManyRequests:
		r.Errorf("%d: %v", status, err)
	}
	return true
}

func (r *race) won() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.acknowledged)
}

// audit checks that the hub has whole every reservation that it acknowledged, and
// no machine in two at once.
func (r *race) audit() {
	stored := map[string]hubapi.Reservation{}
	booked := map[string][]timeline.Span{}
	for _, each := range get[hubapi.Reservations](r, r.Client(hubapi.Admin, "auditor"), "/reservations").Reservations {
		stored[each.ID] = each
		span := timeline.Span{Start: each.Start, End: each.End}
		for _, machine := range each.Machines {
			if slices.ContainsFunc(booked[machine], span.Overlaps) {
				r.Errorf("%s is booked twice in %v", machine, span)
			}
			booked[machine] = append(booked[machine], span)
		}
	}
	for _, want := range r.acknowledged {
		if got := stored[want.ID]; !slices.Equal(got.Machines, want.Machines) || !got.Start.Equal(want.Start) || !got.End.Equal(want.End) {
			r.Errorf("acknowledged %+v, and has %+v", want, got)
		}
	}
}

func TestFiftyClientsRaceAndNoMachineIsBookedTwice(t *testing.T) {
	r := newRace(t, 31)
	var clients sync.WaitGroup
	for range racers {
		clients.Go(func() {
			r.ask(t.Context(), hubapi.Request{Count: 3, Start: r.start, Duration: timeline.Seconds(time.Hour)})
		})
	}
	clients.Wait()
	r.audit()
	if r.won() != 10 || r.refused != racers-10 {
		t.Errorf("%d won three of the 31 machines, and %d were refused", r.won(), r.refused)
	}
}

func TestNoAcknowledgedReservationIsLostWhenTheHubIsEnded(t *testing.T) {
	r := newRace(t, 20)
	for round, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM, syscall.SIGKILL} {
		var clients sync.WaitGroup
		// Each round has a month of its own, which an earlier one cannot have filled.
		month := r.start.Add(time.Duration(round) * 30 * timeline.Day)
		for i := range racers {
			random := rand.New(rand.NewPCG(uint64(round), uint64(i)))
			clients.Go(func() {
				for answered := true; answered; {
					start, length := month.Add(time.Duration(random.IntN(1000))*time.Hour/2), time.Duration(1+random.IntN(4))*time.Hour
					answered = r.ask(t.Context(), hubapi.Request{Count: 1 + random.IntN(8), Start: start, Duration: timeline.Seconds(length)})
				}
			})
		}
		enough := r.won() + 60
		testenv.Eventually(t, fmt.Sprint(enough, " reservations"), func() bool { return r.won() >= enough })
		r.Process.Signal(signal)
		if status := r.Process.ExitStatus(); signal == syscall.SIGTERM && status != 0 {
			t.Errorf("a hub that was asked to stop exited with %d", status)
		}
		clients.Wait()
		r.Serve()
		r.audit()
	}
}
