package workingset

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"sublet/internal/host/proc"
	"sublet/test/testenv"
)

// rounds is how many interleaved runs each median is taken from.
const rounds = 9

// contender is one way to do the job. It returns how long it took.
type contender struct {
	name string
	run  func() time.Duration
}

func timed(name string, work func()) contender {
	return contender{name, func() time.Duration {
		began := time.Now()
		work()
		return time.Since(began)
	}}
}

// race reports the first contender's median time, and how many times faster
// that is than each other's. Each round is in a new order, because a run
// inherits the free memory of the one before it.
func race(b *testing.B, prepare func(), contenders ...contender) {
	times := make([][]time.Duration, len(contenders))
	order := rand.New(rand.NewPCG(5, 6))
	for range rounds {
		for _, i := range order.Perm(len(contenders)) {
			prepare()
			times[i] = append(times[i], contenders[i].run())
		}
	}
	for i, c := range contenders {
		slices.Sort(times[i])
		b.Logf("%-9s median %v, from %v to %v", c.name, times[i][rounds/2], times[i][0], times[i][rounds-1])
		if i > 0 {
			b.ReportMetric(float64(times[i][rounds/2])/float64(times[0][rounds/2]), "x-"+c.name)
		}
	}
	b.ReportMetric(float64(times[0][rounds/2]), "ns/op")
	b.Logf("load average %s", proc.Value("/proc/loadavg"))
}

// workload is files of one size, and the pages that are wanted of each.
type workload struct {
	dir   string
	paths []string
	size  int64
	pages []int64
}

func newWorkload(b *testing.B, files int, size int64) *workload {
	w := &workload{dir: testenv.DiskDir(b), size: size}
	block := noise(min(size, 64*mib))
	for i := range files {
		path := filepath.Join(w.dir, fmt.Sprintf("folder-%03d/file-%06d.dat", i/200, i))
		check(os.MkdirAll(filepath.Dir(path), 0o755))
		f := must(os.Create(path))
		for left := size; left > 0; left -= int64(len(block)) {
			must(f.Write(block[:min(left, int64(len(block)))]))
		}
		check(f.Close())
		w.paths = append(w.paths, path)
	}
	dir := must(os.Open(w.dir))
	defer dir.Close()
	check(unix.Syncfs(int(dir.Fd())))
	for n := range size / page() {
		w.pages = append(w.pages, n)
	}
	return w
}

func (w *workload) bytes() int64 { return int64(len(w.paths)*len(w.pages)) * page() }

// evict drops the files, and checks by mincore that none of them is left.
func (w *workload) evict(b *testing.B) {
	for _, path := range w.paths {
		// Unlike Evict this does not flush, which costs a disk command for each file.
		fd := must(unix.Open(path, unix.O_RDONLY, 0))
		check(unix.Fadvise(fd, 0, 0, unix.FADV_DONTNEED))
		check(unix.Close(fd))
		if len(inCore(path)) > 0 {
			evict(b, path)
		}
	}
}

// touch reads a byte of each page through a mapping, on one thread, with the
// kernel's default read-around.
func (w *workload) touch(shuffled bool) {
	paths, pages := slices.Clone(w.paths), slices.Clone(w.pages)
	if shuffled {
		r := rand.New(rand.NewPCG(3, 4))
		r.Shuffle(len(paths), func(i, j int) { paths[i], paths[j] = paths[j], paths[i] })
		r.Shuffle(len(pages), func(i, j int) { pages[i], pages[j] = pages[j], pages[i] })
	}
	var sum byte
	for _, path := range paths {
		fd := must(unix.Open(path, unix.O_RDONLY, 0))
		mapped := must(unix.Mmap(fd, 0, int(w.size), unix.PROT_READ, unix.MAP_SHARED))
		for _, n := range pages {
			sum += mapped[n*page()]
		}
		check(unix.Munmap(mapped))
		check(unix.Close(fd))
	}
	runtime.KeepAlive(sum)
}

// sublet checks each restore with an independent mincore, outside the timing.
func (w *workload) sublet(b *testing.B) contender {
	var s *Snapshot
	steadily(b, func() error {
		if w.bytes() == int64(len(w.paths))*w.size {
			w.touch(false)
		} else {
			w.evict(b)
			readPages(w.paths[0], w.pages)
		}
		s = keep(b, w.dir)
		// A machine that trims its cache may already have taken a few pages.
		if got := s.Summary().ResidentBytes; got > w.bytes() || got < w.bytes()-w.bytes()/1000 {
			return fmt.Errorf("the snapshot has %d bytes, want %d", got, w.bytes())
		}
		return nil
	})
	return contender{"sublet", func() (took time.Duration) {
		steadily(b, func() error {
			readBefore := counter("/proc/self/io", "read_bytes:")
			took = timed("", func() { restore(b, s, Options{}) }).run()
			b.ReportMetric(float64(counter("/proc/self/io", "read_bytes:")-readBefore)/float64(w.bytes()), "read/wanted")
			var there int64
			for _, path := range w.paths {
				there += among(w.pages, inCore(path)) * page()
			}
			if there < w.bytes()/100*99 {
				w.evict(b)
				return fmt.Errorf("only %d of %d bytes are in memory", there, w.bytes())
			}
			return nil
		})
		return took
	}}
}

// among counts the wanted pages that are in have, which is in order.
func among(wanted, have []int64) (n int64) {
	for _, one := range wanted {
		if _, found := slices.BinarySearch(have, one); found {
			n++
		}
	}
	return n
}

func command(name string, args ...string) contender {
	return timed(name, func() { check(exec.Command(name, args...).Run()) })
}

// fio reads the wanted bytes past the page cache, 64 requests at a time. Its
// time is the one that it reports, which leaves out its start.
func (w *workload) fio(b *testing.B, args ...string) contender {
	output := filepath.Join(b.TempDir(), "report")
	args = append([]string{
		"--output=" + output, "--name=limit", "--readonly", "--rw=read", "--direct=1", "--ioengine=libaio", "--iodepth=64",
		"--iodepth_batch_submit=16", "--iodepth_batch_complete_max=64", "--invalidate=0", "--output-format=json",
	}, args...)
	return contender{"fio", func() time.Duration {
		var result struct {
			Jobs []struct {
				Read struct {
					Bytes        int64 `json:"io_bytes"`
					Milliseconds int64 `json:"runtime"`
				}
			}
		}
		check(exec.Command("fio", args...).Run())
		out := must(os.ReadFile(output))
		// Notes may come before the report.
		check(json.Unmarshal(out[max(bytes.IndexByte(out, '{'), 0):], &result))
		// When it replays a log, fio does not count its last few requests.
		if got := result.Jobs[0].Read.Bytes; got > w.bytes() || got < w.bytes()-w.bytes()/200 {
			b.Fatalf("fio read %d bytes, want %d", got, w.bytes())
		}
		return time.Duration(result.Jobs[0].Read.Milliseconds) * time.Millisecond
	}}
}

// fioLog writes the wanted ranges of the first file in the form that fio replays.
func (w *workload) fioLog(b *testing.B) string {
	var ranges spans
	for _, n := range w.pages {
		ranges = ranges.with(span{n, n + 1})
	}
	var log strings.Builder
	fmt.Fprintf(&log, "fio version 2 iolog\n%[1]s add\n%[1]s open\n", w.paths[0])
	for _, s := range ranges {
		fmt.Fprintf(&log, "%s read %d %d\n", w.paths[0], s.start*page(), s.pages()*page())
	}
	fmt.Fprintf(&log, "%s close\n", w.paths[0])
	path := filepath.Join(b.TempDir(), "log")
	check(os.WriteFile(path, []byte(log.String()), 0o600))
	return path
}

func (w *workload) raceRestore(b *testing.B, fioArgs ...string) {
	race(b, func() { w.evict(b) },
		w.sublet(b),
		command("vmtouch", "-q", "-t", w.dir),
		timed("touch", func() { w.touch(false) }),
		timed("demand", func() { w.touch(true) }),
		w.fio(b, fioArgs...),
	)
}

// BenchmarkRestore sets Restore against vmtouch, a one-thread touch in order,
// demand paging in random order, and the disk's limit. Use -benchtime=1x.
func BenchmarkRestore(b *testing.B) {
	testenv.Need(b, "vmtouch", "fio")
	b.Run("large", func(b *testing.B) {
		w := newWorkload(b, 1, 1024*mib)
		w.raceRestore(b, "--bs=1m", "--filename="+w.paths[0])
	})
	b.Run("small", func(b *testing.B) {
		w := newWorkload(b, 20_000, 16<<10)
		w.raceRestore(b, "--bs=16k", "--opendir="+w.dir, "--openfiles=512", "--file_service_type=sequential")
	})
	b.Run("scattered", func(b *testing.B) {
		w := newWorkload(b, 1, 1024*mib)
		w.pages = aTenth(w.size / page())
		w.raceRestore(b, "--read_iolog="+w.fioLog(b))
	})
}

// BenchmarkTake sets a snapshot of 100,000 files and 4 GB, saved, against
// vmtouch's listing of the same tree. Use -benchtime=1x.
func BenchmarkTake(b *testing.B) {
	testenv.Need(b, "vmtouch")
	w := newWorkload(b, 100_000, 40<<10)
	saved := filepath.Join(b.TempDir(), "snapshot")
	var s *Snapshot
	var late time.Duration
	// A machine that trims its cache is topped up before each run.
	// It may still hold less than the whole tree, so the amount is reported.
	whole := keep(b, w.dir)
	if whole.Summary().ResidentBytes < w.bytes() {
		w.touch(false)
		whole = keep(b, w.dir)
	}
	race(b, func() { restore(b, whole, Options{}) },
		timed("sublet", func() {
			late = max(late, worstDelay(func() { s = keep(b, w.dir) }))
			check(s.Save(saved))
		}),
		command("vmtouch", "-q", w.dir),
	)
	b.ReportMetric(float64(s.Summary().Files), "files")
	b.ReportMetric(float64(s.Summary().ResidentBytes)/1e9, "GB-resident")
	b.ReportMetric(float64(must(os.Stat(saved)).Size())/1e6, "MB-saved")
	b.ReportMetric(late.Seconds()*1000, "ms-worst-delay")
	b.ReportMetric(timed("", func() { must(s.Missing(b.Context())) }).run().Seconds()*1000, "ms-missing")
	with := liveHeap()
	runtime.KeepAlive(s)
	s = nil
	b.ReportMetric((with-liveHeap())/1e6, "MB-held")
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// worstDelay returns how late another goroutine was woken, at worst, during work.
func worstDelay(work func()) (worst time.Duration) {
	const period = 5 * time.Millisecond
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	for {
		began := time.Now()
		select {
		case <-done:
			return worst
		case <-time.After(period):
			worst = max(worst, time.Since(began)-period)
		}
	}
}
