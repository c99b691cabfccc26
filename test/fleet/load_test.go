//go:build linux

package fleet

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"sublet/internal/hub"
	"sublet/internal/hubapi"
	"sublet/internal/model/lease"
	"sublet/internal/model/timeline"
	"sublet/test/desk"
	"sublet/test/testenv"
)

const (
	roomSize, historyDays = 50, 28
	// rounds of reports are timed from the hub's start, so they include its first learning.
	rounds = 3
)

// timings are how long the calls of one kind took.
type timings struct {
	mu   sync.Mutex
	took []time.Duration
}

func (t *timings) time(call func() error) error {
	began := time.Now()
	err := call()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.took = append(t.took, time.Since(began))
	return err
}

func (t *timings) report(b *testing.B, name string) {
	slices.Sort(t.took)
	for label, share := range map[string]float64{"p50": 0.5, "p99": 0.99} {
		b.ReportMetric(t.took[int(share*float64(len(t.took)))].Seconds()*1000, name+"-"+label+"-ms")
	}
}

func machineName(i int) string { return fmt.Sprintf("room%d-m%d", i/roomSize, i) }

// populate gives each machine of a generated campus some weeks of history, and a token.
func populate(s *desk.Server, machines int) (secrets []string) {
	admin, err := hub.OpenAdmin(s.State, time.Now)
	s.Must(err)
	defer admin.Close()
	trace := testenv.Lab(machines, historyDays)
	shift := time.Since(trace.Extent().End).Truncate(timeline.Week)
	secrets = make([]string, machines)
	var issuers sync.WaitGroup
	for i := range trace {
		trace[i].Name = machineName(i)
		for j, span := range trace[i].Presences {
			trace[i].Presences[j] = timeline.Span{Start: span.Start.Add(shift), End: span.End.Add(shift)}
		}
		issuers.Go(func() {
			secrets[i], _ = admin.Issue(hub.Grant{Role: hubapi.Agent, Name: trace[i].Name})
		})
	}
	issuers.Wait()
	_, err = admin.Import(hub.Import{Trace: trace, Zone: time.UTC, ZoneName: "UTC"})
	s.Must(err)
	return secrets
}

// reportOf is what the agent of a lent machine sends for the time since its last report.
func reportOf(since timeline.Span, round int) hubapi.Report {
	return hubapi.Report{
		Status: hubapi.Status{
			State: lease.Lent, Reason: "Lent, because you have been away for 3 h, and you are usually back around 08:50.", LastInput: since.Start.Add(-3 * time.Hour),
			GuestRunning: true, Engine: "slurm", Clock: since.End, Zone: "UTC", Hardware: hubapi.Hardware{Cores: 8, MemoryBytes: 16 << 30, Speed: 1.1},
			Load: hubapi.Load{Load1: 7.9, Load5: 7.5, Load15: 6}, Harvest: hubapi.Harvest{Lent: timeline.Seconds(timeline.Week), Returns: 20, Predicted: 18},
		},
		History: &timeline.Extract{From: since.Start, Begins: round == 0, Serial: int64(round + 1), After: int64(round),
			Record: timeline.Record{Watched: timeline.Spans{since}, Lent: timeline.Spans{since}}},
	}
}

// BenchmarkLoad has a real hub take reports from many agents, each on a connection of
// its own, while someone sorts the grid each second. The agents share its cores.
// /healthz, timed in the same run, is the least that a request can take.
func BenchmarkLoad(b *testing.B) {
	for _, machines := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(machines), func(b *testing.B) { load(b, machines, false) })
		b.Run(fmt.Sprint(machines, "-images"), func(b *testing.B) { load(b, machines, true) })
	}
}

func load(b *testing.B, machines int, images bool) {
	s := desk.NewServer(b)
	s.Process.Kill()
	secrets, admin := populate(s, machines), s.Client(hubapi.Admin, "root")
	s.Serve()
	var (
		reports, grids, healths timings
		dropped                 atomic.Int64
		callers                 sync.WaitGroup
	)
	loaders := newLoaders(b, s, images)
	start := time.Now()
	for i, secret := range secrets {
		client, err := hubapi.NewClient(hubapi.Address{URL: s.URL}, secret)
		s.Must(err)
		defer client.Close()
		callers.Go(func() {
			for round := range rounds {
				due := start.Add(hubapi.ReportEvery * time.Duration(round*machines+i) / time.Duration(machines)).Round(0)
				time.Sleep(time.Until(due))
				var answer hubapi.Answer
				report := reportOf(timeline.Span{Start: due.Add(-hubapi.ReportEvery), End: due}, round)
				report.Status.Loader = loaders.status()
				err := reports.time(func() (err error) {
					answer, err = client.Report(b.Context(), report)
					return err
				})
				if err != nil || answer.Resend || time.Since(due) > hubapi.ReportEvery {
					dropped.Add(1)
				}
				loaders.listen(client, machineName(i), answer, timeline.Earlier(due.Add(hubapi.ReportEvery), start.Add(rounds*hubapi.ReportEvery+5*time.Second)))
			}
		})
	}
	sortGrid := func() error {
		_, err := hubapi.Call[hubapi.Grid](b.Context(), admin, http.MethodGet, "/grid?limit=100&sort_by="+start.UTC().Add(timeline.Day).Format(time.RFC3339), nil)
		return err
	}
	s.Must(sortGrid())
	b.ReportMetric(time.Since(start).Seconds()*1000, "first-grid-ms")
	for ; time.Since(start) < rounds*hubapi.ReportEvery; time.Sleep(time.Second) {
		s.Must(loaders.reserve(admin), grids.time(sortGrid), healths.time(func() error {
			response, err := http.Get(s.URL + "/healthz")
			if err != nil {
				return err
			}
			return response.Body.Close()
		}))
	}
	callers.Wait()
	process, err := procfs.NewProc(s.Process.Process.Pid)
	s.Must(err)
	stat, err := process.Stat()
	s.Must(err)
	loaders.report()
	reports.report(b, "report")
	grids.report(b, "grid")
	healths.report(b, "healthz")
	b.ReportMetric(stat.CPUTime()/time.Since(start).Seconds(), "hub-cores")
	b.ReportMetric(float64(stat.ResidentMemory())/1e6, "hub-MB")
	b.ReportMetric(float64(dropped.Load()), "dropped")
	b.ReportMetric(0, "ns/op")
}
