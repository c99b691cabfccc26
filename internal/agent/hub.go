package agent

import (
	"context"
	"math/rand/v2"
	"strings"
	"time"

	"sublet/internal/agent/uplink"
	"sublet/internal/engine"
	"sublet/internal/host/clock"
	"sublet/internal/host/hardware"
	"sublet/internal/host/workingset"
	"sublet/internal/hubapi"
	"sublet/internal/model/forecast/hazard"
	"sublet/internal/model/health"
	"sublet/internal/model/lease"
	"sublet/internal/model/policy"
	"sublet/internal/model/timeline"
)

const (
	// reportGap is the least time between two reports.
	reportGap = 500 * time.Millisecond
	// reportWait bounds one report, and farewellWait the last, which delays the exit.
	reportWait, farewellWait = 25 * time.Second, 2 * time.Second
	benchmarkEvery           = 6 * time.Hour
)

// reporter is the agent's side of its hub. Times are by the clock that runs in sleep,
// so a machine that wakes reports at once.
type reporter struct {
	// link is nil if there is no hub.
	link    *uplink.Link
	sending bool
	// due is when the next report goes in any case, and rested when it may go early.
	due, rested time.Duration
	// told is the news in the last report, and failures counts those in a row that failed.
	told     urgent
	failures int
	// answer is the latest, and has no machine until one has come.
	answer    hubapi.Answer
	headStart *hazard.HeadStart

	node    string
	restore workingset.Report

	speed        hardware.Speed
	benchmarkDue time.Duration
	// stopBenchmark is nil unless one is running.
	stopBenchmark context.CancelFunc
}

// urgent is the part of a status whose change the hub should hear at once.
type urgent struct {
	phase         lease.Phase
	held, refused string
}

func (a *agent) urgent() urgent {
	news := urgent{phase: a.state.Phase()}
	if b := a.tenant.batch; b != nil {
		state := b.State()
		news.held, news.refused = strings.Join(state.Held, " "), strings.Join(state.Refused, " ")
	}
	return news
}

func (a *agent) openHub() (err error) {
	if a.Hub.URL != "" {
		a.hub.link, err = uplink.Open(a.StateDir, a.history, a.Hub)
	}
	return err
}

// closeHub tells the hub that the agent has stopped, unless the hub seems to be down.
func (a *agent) closeHub() {
	if a.hub.link == nil {
		return
	}
	defer a.hub.link.Close()
	if a.hub.failures == 0 {
		ctx, cancel := context.WithTimeout(context.Background(), farewellWait)
		defer cancel()
		status := a.hubStatus()
		status.Stopping = true
		_, _ = a.hub.link.Send(ctx, withReading(status, hardware.Read()))
	}
}

// tendHub reports when that is due, and soon after each change of state.
func (a *agent) tendHub() {
	r, now := &a.hub, a.watch.clocks.up
	if r.link == nil {
		return
	}
	a.tendBenchmark()
	news := a.urgent()
	if r.sending || now < r.rested || now < r.due && news == r.told {
		return
	}
	status, named, inUse := a.hubStatus(), r.node != "", a.images.inUse
	r.sending, r.told, r.due = true, news, now+hubapi.ReportEvery-pulse
	a.background(func() func() {
		ctx, cancel := context.WithTimeout(a.life, reportWait)
		defer cancel()
		if holding, ok := a.Engine.(engine.Holding); ok && !named {
			// Until the engine answers, the hub takes the node to have the machine's name.
			patience, cancel := context.WithTimeout(ctx, farewellWait)
			defer cancel()
			status.Node, _ = holding.NodeName(patience)
		}
		// What cannot be stored reaches the state machine as a condition.
		_ = a.scribe.flush()
		spoilt := a.confirmShelf(status.Shelf, inUse)
		reply, err := r.link.Send(ctx, withReading(status, hardware.Read()))
		return func() {
			a.reported(status, reply, err)
			a.takeOrder(reply.Order, spoilt)
		}
	})
}

// reportSoon has the next report go without waiting for its time.
func (r *reporter) reportSoon() { r.due = 0 }

func (a *agent) reported(status hubapi.Status, reply uplink.Reply, err error) {
	r, now := &a.hub, a.watch.clocks.up
	r.sending, r.node, r.rested = false, status.Node, now+reportGap
	a.warnOf(err, health.HubUnreachable)
	if err != nil {
		// The wait doubles, and is spread so that a fleet does not come back all at once.
		wait := min(time.Second<<min(r.failures, 5), hubapi.ReportEvery)
		r.failures++
		r.due, r.rested = 0, now+wait/2+rand.N(wait/2)
		return
	}
	if r.answer.Machine == "" || r.failures > 0 {
		a.say("Reporting to the hub as %s.", reply.Machine)
	}
	if r.answer, r.failures = reply.Answer, 0; reply.Behind {
		r.reportSoon()
	}
	if reply.NewHeadStart != nil {
		r.headStart = reply.NewHeadStart
	}
	// What cannot be used, perhaps because the hub is newer, is done without.
	_ = policy.Hear(a.rules.Policy, reply.Advice, r.headStart, a.now())
	if b := a.tenant.batch; b != nil {
		b.hold(holdsOf(reply.Answer), a.loan.open)
	}
}

func holdsOf(answer hubapi.Answer) []engine.Hold {
	var holds []engine.Hold
	for _, each := range answer.Holds {
		if hold := (engine.Hold{ID: each.ID, User: each.Account, Start: each.Start, End: each.End}); hold.Check() == nil && len(holds) < engine.MaxHolds {
			holds = append(holds, hold)
		}
	}
	return holds
}

// hubStatus returns no more than any user of the machine may see.
func (a *agent) hubStatus() hubapi.Status {
	own, r := a.status(), &a.hub
	status := hubapi.Status{
		State: own.State, Reason: a.rules.Explain(withoutDetails(a.state), a.now()).Reason,
		LastInput: own.LastInput, ExpectedReturn: own.ExpectedReturn, PausedUntil: own.PausedUntil,
		GuestRunning: own.GuestRunning, Engine: own.Engine, Node: r.node, Zone: clock.ZoneName(a.rules.Zone), Shelf: a.shelfStatus(),
		Hardware: hubapi.Hardware{Speed: r.speed.Ratio}, Load: hubapi.Load{WallToCPU: r.speed.WallToCPU()},
		Harvest: hubapi.Harvest{
			Lent: own.Lent, Offered: own.Offered, Returns: own.Returns, Predicted: own.Predicted,
			UnusedReturns: a.memo.UnusedReturns, UnusedPredicted: a.memo.UnusedPredicted, Since: a.loan.harvest.Since,
			Restore: timeline.Seconds(r.restore.Duration), RestoredBytes: r.restore.RestoredBytes,
		},
	}
	if b := a.tenant.batch; b != nil {
		state := b.State()
		status.Held, status.Refused, status.EngineDown = state.Held, state.Refused, !state.Agreed && state.Failure != nil
	}
	present, _ := a.Policy.Calendar.Times()
	present = present.Touching(timeline.Span{Start: a.now(), End: timeline.Always().End})
	status.Barred = present[:min(len(present), hubapi.MaxBarred)]
	for _, warning := range own.Warnings {
		// The shelf tells of a failed image, and says more.
		if warning.Code != health.HubUnreachable(context.Canceled).Code && warning.Code != health.ImageFailed(context.Canceled).Code {
			status.Warnings = append(status.Warnings, warning.Code)
		}
	}
	return status
}

func withReading(status hubapi.Status, reading hardware.Reading) hubapi.Status {
	status.Cores, status.GPUs = reading.Cores, reading.GPUs
	status.MemoryBytes, status.MemoryAvailableBytes = reading.Memory, reading.MemoryAvailable
	if load := reading.Load; load != nil {
		status.Load1, status.Load5, status.Load15 = load.One, load.Five, load.Fifteen
	}
	if pressure := reading.Pressure; pressure != nil {
		status.CPUPressure, status.MemoryPressure, status.IOPressure = pressure.CPU, pressure.Memory, pressure.IO
	}
	return status
}

// tendBenchmark measures the machine's speed now and then, but only while it is lent,
// and stops the moment that it is not.
func (a *agent) tendBenchmark() {
	r, lent := &a.hub, a.state.Phase() == lease.Lent
	if r.stopBenchmark != nil && !lent {
		r.stopBenchmark()
	}
	if r.stopBenchmark != nil || !lent || a.watch.clocks.up < r.benchmarkDue {
		return
	}
	ctx, cancel := context.WithCancel(a.life)
	r.stopBenchmark = cancel
	a.background(func() func() {
		defer cancel()
		speed, err := hardware.Benchmark(ctx)
		return func() {
			if r.stopBenchmark = nil; err == nil {
				r.speed, r.benchmarkDue = speed, a.watch.clocks.up+benchmarkEvery
				r.reportSoon()
			}
		}
	})
}
