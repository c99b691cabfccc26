package format

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"sublet/internal/format/fileio"
	"sublet/internal/format/table"
)

// BenchmarkJobFormats reads generated logs of two sizes in each format, so that
// the time for a job can be compared between them.
func BenchmarkJobFormats(b *testing.B) {
	clock := func(at int) string { return time.Unix(int64(at), 0).UTC().Format("2006-01-02T15:04:05") }
	for _, format := range []struct {
		name, head, tail string
		job              func(id, at int) string
	}{
		{"swf", "", "", func(id, at int) string {
			return fmt.Sprintf("%d %d 5 60 4 -1 -1 4 600 -1 1 %d 1 1 1 -1 -1 -1\n", id, at, id%100)
		}},
		{"sacct", sacctShort, "", func(id, at int) string {
			return fmt.Sprintf("%d|%s|%s|%s|00:01:00|COMPLETED|4\n", id, clock(at), clock(at+5), clock(at+65))
		}},
		{"sacct-json", `{"jobs": [`, slurm21 + "]}", func(id, at int) string {
			return strings.NewReplacer(": 8,", fmt.Sprintf(": %d,", id+8), "1741000000", fmt.Sprint(at)).Replace(slurm21) + ","
		}},
		{"condor", "", "", func(id, at int) string {
			return fmt.Sprintf("ClusterId = %d\nProcId = 0\nQDate = %d\nJobStatus = 4\nRemoteWallClockTime = 60.0\nRequestCpus = 4\n\n", id, at)
		}},
	} {
		for _, jobs := range []int{20_000, 200_000} {
			b.Run(fmt.Sprintf("%s/%d", format.name, jobs), func(b *testing.B) {
				var text strings.Builder
				for id := range jobs {
					text.WriteString(format.job(id+1, 1_700_000_000+id*7919%jobs*60))
				}
				whole := format.head + text.String() + format.tail
				b.ReportAllocs()
				for b.Loop() {
					in, err := Open(fileio.Source{Name: "jobs", Reader: strings.NewReader(whole)}, table.Options{Zone: time.UTC}, JobLog)
					if err != nil {
						b.Fatal(err)
					}
					if log, err := in.Jobs(); err != nil || len(log.Jobs) < jobs {
						b.Fatal(len(log.Jobs), err)
					}
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*jobs), "ns/job")
			})
		}
	}
}
