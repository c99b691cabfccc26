package probe

import (
	"cmp"
	"context"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"sublet/internal/host/hardware"
	"sublet/internal/host/proc"
	"sublet/internal/model/cpuload"
	"sublet/internal/study/netprobe"
)

const (
	// A run has experimentUnits units, and the pilot before it has pilotUnits.
	experimentUnits = 10
	pilotUnits      = 2
	// The paper's runs had 4 packets a message, and about one communication to
	// ten computations.
	unitComputations  = 10
	experimentPackets = 4
	// queueWatch is how long the run queues are watched for one figure of load.
	queueWatch  = 300 * time.Millisecond
	delayProbes = 10
)

// Experiment repeats that of section 7.4 on one machine: the application runs
// again and again, under a load that is drawn afresh for each round.
type Experiment struct {
	// Processes lists the sizes of the application. Each round runs them all.
	Processes []int
	// Work is the computing of a run, in all its processes, on an idle core.
	Work time.Duration
	// MaxLoad is the most generator processes for each core. Each pauses for Pause
	// after every 20 ms of work.
	MaxLoad int
	Pause   time.Duration
	// Pinned makes each core stand for one of the paper's machines, with its own
	// load. Otherwise there is one machine of many cores.
	Pinned bool
	// The experiment ends after Rounds rounds or after Length, whichever is first.
	Rounds int
	Length time.Duration
	Seed   uint64
}

// Observation is one run, with what was measured before it began.
type Observation struct {
	cpuload.Run
	// Benchmark is the worst wall-to-CPU ratio, allowing for the run's own processes.
	Benchmark float64
	// Delay is the mean round trip on loopback.
	Delay time.Duration
	// PilotRatio is the highest ratio of a short run just before. Run.Ratio is of
	// this run itself, and so is known only afterwards.
	PilotRatio float64
	// Uneven says that one machine had clearly the worst load. The other two say
	// whether it held the process with the highest ratio, and the limiting one.
	Uneven, HighestRatioThere, LimitingThere bool
}

// Round is the runs under one load.
type Round struct {
	// Runs has one for each of the experiment's sizes.
	Runs []Observation
	// NewJob is a job of the same class: the first size, with half the work.
	NewJob Observation
}

// testbed is an experiment that has been set up.
type testbed struct {
	Experiment
	machines  []Site
	apps      []*application
	reflector netip.AddrPort
	// loopRate is this machine's loops a second.
	loopRate float64
	random   *rand.Rand
}

// Run returns the rounds that were finished, also when ctx ends it early.
func (e Experiment) Run(ctx context.Context, progress func(done, total int64)) ([]Round, error) {
	start := time.Now()
	ctx, stop := context.WithTimeout(ctx, e.Length)
	defer stop()
	b := &testbed{Experiment: e, random: rand.New(rand.NewPCG(e.Seed, 0))}
	defer b.close()
	var rounds []Round
	err := b.setUp(ctx)
	for err == nil && len(rounds) < e.Rounds {
		var round Round
		if round, err = b.round(ctx); err == nil && ctx.Err() == nil {
			rounds = append(rounds, round)
			progress(max(int64(100*time.Since(start).Seconds()/e.Length.Seconds()), int64(100*len(rounds)/e.Rounds)), 100)
		}
	}
	if ctx.Err() != nil {
		err = nil
	}
	return rounds, err
}

func (b *testbed) setUp(ctx context.Context) error {
	cores, err := hardware.AllowedCores(0)
	if err != nil {
		return err
	}
	cores = cores[:min(len(cores), slices.Max(b.Processes))]
	perMachine := len(cores)
	if b.Pinned {
		perMachine = 1
	}
	for own := range slices.Chunk(cores, perMachine) {
		b.machines = append(b.machines, Site{Cores: own})
	}
	speed, err := hardware.Benchmark(ctx)
	if err != nil {
		return err
	}
	b.loopRate = speed.LoopsPerSecond()
	for _, processes := range b.Processes {
		app, err := startApp(ctx, Layout{b.machines, processes, Circular, b.Seed})
		if err != nil {
			return err
		}
		b.apps = append(b.apps, app)
	}
	b.reflector, err = netprobe.ServeOnLoopback(ctx)
	return err
}

func (b *testbed) close() {
	for _, app := range b.apps {
		app.Close()
	}
}

func (b *testbed) drawLoad() Load {
	load := Load{
		Compute: Bursts{Size: int(b.loopRate*0.02) + 1, Pause: b.Pause},
		Send:    Bursts{Size: 30, Pause: 100 * time.Millisecond},
		Length:  b.Length, Seed: b.random.Uint64(),
	}
	for _, machine := range b.machines {
		load.Compute.Sites = append(load.Compute.Sites, slices.Repeat([]Site{machine}, b.random.IntN(b.MaxLoad*len(machine.Cores)+1))...)
		load.Send.Sites = append(load.Send.Sites, slices.Repeat([]Site{machine}, b.random.IntN(2))...)
	}
	return load
}

func (b *testbed) round(ctx context.Context) (round Round, err error) {
	generator, err := b.drawLoad().Start(ctx)
	if err != nil {
		return round, err
	}
	defer func() { err = cmp.Or(err, generator.Stop()) }()
	before, err := b.measure(ctx)
	if err != nil {
		return round, err
	}
	for _, app := range b.apps {
		pilot, err := app.Run(b.workload(app, pilotUnits), nil)
		if err != nil {
			return round, err
		}
		run, err := b.observe(app, experimentUnits, before)
		if err != nil {
			return round, err
		}
		run.PilotRatio = pilot.Ratio
		round.Runs = append(round.Runs, run)
	}
	round.NewJob, err = b.observe(b.apps[0], experimentUnits/2, before)
	return round, err
}

// conditions are what the monitors say; loads and benchmarks are by machine.
type conditions struct {
	loads, benchmarks []float64
	delay             time.Duration
}

func (b *testbed) measure(ctx context.Context) (conditions, error) {
	c := conditions{loads: make([]float64, len(b.machines)), benchmarks: make([]float64, len(b.machines))}
	var benchmarks errgroup.Group
	for i, machine := range b.machines {
		benchmarks.Go(func() error {
			return hardware.OnCores(machine.Cores, func() error {
				speed, err := hardware.Benchmark(ctx)
				c.benchmarks[i] = speed.WallToCPU()
				return err
			})
		})
	}
	if err := benchmarks.Wait(); err != nil {
		return c, err
	}
	probes, err := netprobe.Path{Route: []netip.AddrPort{b.reflector}, Count: delayProbes, Every: 5 * time.Millisecond, Timeout: time.Second}.Measure(ctx)
	if err != nil {
		return c, err
	}
	if mean := netprobe.NewProfile(probes).Mean; mean != nil {
		c.delay = time.Duration(*mean)
	}
	queues, err := proc.RunQueues(queueWatch)
	for i, machine := range b.machines {
		for _, core := range machine.Cores {
			c.loads[i] += queues[core]
		}
	}
	return c, err
}

// workload shares the work among the processes, so that sizes can be compared.
func (b *testbed) workload(app *application, units int) Workload {
	loops := b.Work.Seconds() * b.loopRate / float64(len(app.workers)*experimentUnits*unitComputations)
	return Workload{Computations: unitComputations, Communications: 1, Multiplier: units, Loops: max(1, int(loops)), Packets: experimentPackets}
}

func (b *testbed) observe(app *application, units int, before conditions) (Observation, error) {
	result, err := app.Run(b.workload(app, units), nil)
	if err != nil {
		return Observation{}, err
	}
	processes := len(result.Processes)
	o := Observation{Delay: before.delay}
	o.Seconds, o.Processes, o.Ratio = result.Seconds, processes, result.Ratio
	excess := make([]float64, min(processes, len(b.machines)))
	for i := range excess {
		cores, own := len(b.machines[i].Cores), (processes-i+len(b.machines)-1)/len(b.machines)
		excess[i] = cpuload.Machine{Load: before.loads[i], Cores: cores, Own: own}.Excess()
		o.Benchmark = max(o.Benchmark, before.benchmarks[i]+float64(own-1)/float64(cores))
	}
	o.Load = slices.Max(excess)
	worst := slices.Index(excess, o.Load)
	onWorst := func(process int) bool { return (process-1)%len(b.machines) == worst }
	o.HighestRatioThere, o.LimitingThere = onWorst(result.highestRatio), onWorst(result.Limiting)
	slices.Sort(excess)
	o.Uneven = len(excess) > 1 && o.Load-excess[len(excess)-2] >= 0.5
	return o, nil
}
