package probe

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// MaxProcesses bounds the workers of the application, and of the generator.
	MaxProcesses = 128
	// PacketBytes is a block of a message, and nearly fills an Ethernet frame.
	PacketBytes = 1400
)

// Pattern says who sends to whom.
type Pattern string

// The patterns of section 6.5.1.
const (
	// Circular has each process send to the next.
	Circular Pattern = "circular"
	// Pairwise has partners send to each other, and an odd one out to itself.
	Pairwise Pattern = "pairwise"
	// Random has each send to one of the others, drawn once, so a process may
	// hear from several or from none.
	Random Pattern = "random"
)

// receivers returns, for each of n processes, the one that it sends to.
func (p Pattern) receivers(n int, seed uint64) []int {
	random := mathrand.New(mathrand.NewPCG(seed, 0))
	to := make([]int, n)
	for i := range to {
		switch p {
		case Pairwise:
			to[i] = min(i^1, n-1)
		case Random:
			to[i] = (i + 1 + random.IntN(max(1, n-1))) % n
		default:
			to[i] = (i + 1) % n
		}
	}
	return to
}

// Workload is what each process does in a run: Multiplier units, each of so many
// computations and then so many communications.
type Workload struct {
	Computations, Communications, Multiplier int
	// A computation is Loops loops of the benchmark's arithmetic, or lasts for
	// Length by the wall clock if that is set.
	Loops  int
	Length time.Duration
	// A communication sends a message of Packets blocks, and then waits for one
	// from each sender.
	Packets int
	// Lumped puts all the computations before all the communications.
	Lumped bool
}

func (w Workload) operations() int64 {
	return int64(w.Multiplier) * int64(w.Computations+w.Communications)
}

// ProcessResult is one process's account of a run.
type ProcessResult struct {
	// SendsTo is the index of its receiver.
	SendsTo int
	// Communication includes the wait for slower processes.
	Computation, Communication time.Duration
	Loops, Messages, Bytes     int64
}

// Ratio is the time spent communicating over that spent computing, or zero if
// there was no computing.
func (r ProcessResult) Ratio() float64 {
	if r.Computation == 0 {
		return 0
	}
	return float64(r.Communication) / float64(r.Computation)
}

// AppResult is the outcome of a run.
type AppResult struct {
	Elapsed   time.Duration
	Processes []ProcessResult
}

// HighestRatio returns the index of the process with the highest ratio.
func (r AppResult) HighestRatio() int { return r.highest(ProcessResult.Ratio) }

// Limiting returns the index of the process that the others had to wait for: the
// one that took longest over each loop of its computing.
func (r AppResult) Limiting() int {
	return r.highest(func(p ProcessResult) float64 { return float64(p.Computation) / float64(max(1, p.Loops)) })
}

func (r AppResult) highest(by func(ProcessResult) float64) int {
	return slices.Index(r.Processes, slices.MaxFunc(r.Processes, func(a, b ProcessResult) int { return cmp.Compare(by(a), by(b)) }))
}

// App is the test application: processes that are connected by TCP, and wait for
// a workload.
type App struct {
	workers   []*worker
	receivers []int
	kill      context.CancelFunc
}

// StartApp starts processes on the sites in turn, and connects them. They are
// killed when ctx is done, or by Close.
func StartApp(ctx context.Context, sites []Site, processes int, pattern Pattern, seed uint64) (*App, error) {
	ctx, kill := context.WithCancel(ctx)
	app := &App{receivers: pattern.receivers(processes, seed), kill: kill}
	if err := app.connect(ctx, sites); err != nil {
		app.Close()
		return nil, err
	}
	return app, nil
}

func (a *App) connect(ctx context.Context, sites []Site) error {
	token := rand.Text()
	senders := make([]int, len(a.receivers))
	for _, to := range a.receivers {
		senders[to]++
	}
	for i := range a.receivers {
		site := sites[i%len(sites)]
		host := cmp.Or(site.Host, "127.0.0.1")
		w, err := startWorker(ctx, fmt.Sprintf("process %d on %s", i+1, host), site, order{Member: &memberOrder{host, token, senders[i]}})
		if err != nil {
			return err
		}
		a.workers = append(a.workers, w)
	}
	addresses := make([]string, len(a.workers))
	err := a.each(func(i int, w *worker) error {
		listening, err := w.hear()
		addresses[i] = listening.Address
		return err
	})
	if err != nil {
		return err
	}
	return a.each(func(i int, w *worker) error {
		w.tell(addresses[a.receivers[i]])
		_, err := w.hear()
		return err
	})
}

// each deals with every worker at once. The first failure kills them all, since
// the others may be waiting for the one that failed.
func (a *App) each(do func(int, *worker) error) error {
	group, failed := errgroup.WithContext(context.Background())
	for i, w := range a.workers {
		group.Go(func() error {
			err := do(i, w)
			if err != nil {
				context.AfterFunc(failed, a.kill)
			}
			return err
		})
	}
	return group.Wait()
}

// Run has every process do the workload. progress, if set, is told now and then
// how many operations are done, by one goroutine at a time.
func (a *App) Run(work Workload, progress func(done, total int64)) (AppResult, error) {
	var (
		mu   sync.Mutex
		done int64
	)
	result := AppResult{Processes: make([]ProcessResult, len(a.workers))}
	start := time.Now()
	err := a.each(func(i int, w *worker) error {
		w.tell(work)
		for before := int64(0); ; {
			n, err := w.hear()
			if err != nil {
				return err
			}
			if n.Result != nil {
				result.Processes[i] = *n.Result
				result.Processes[i].SendsTo = a.receivers[i]
				return nil
			}
			mu.Lock()
			if done, before = done+n.Done-before, n.Done; progress != nil {
				progress(done, work.operations()*int64(len(a.workers)))
			}
			mu.Unlock()
		}
	})
	result.Elapsed = time.Since(start)
	return result, err
}

// Close ends the processes, and waits for them.
func (a *App) Close() {
	a.kill()
	for _, w := range a.workers {
		w.stop()
	}
}
