package joblog

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"sublet/internal/model/workload"
)

// WriteSWF writes a log in the Standard Workload Format, version 2.2, with the
// jobs in the order given. Whole numbers have no decimal point, so a caller
// that rounds its jobs serves the readers that take only integers. A note that
// has no label of its own is best begun with "Note: ".
func WriteSWF(w io.Writer, log workload.Log) error {
	out := bufio.NewWriter(w)
	swfWriteHeader(out, log)
	var line swfLine
	for i := range log.Jobs {
		line = line[:0].job(&log.Jobs[i])
		line[len(line)-1] = '\n'
		if _, err := out.Write(line); err != nil {
			return err
		}
	}
	return out.Flush()
}

func swfWriteHeader(out *bufio.Writer, log workload.Log) {
	fmt.Fprintln(out, "; Version: 2.2")
	namesQueueZero := slices.Contains(log.Interactive, 0)
	for _, note := range log.Notes {
		note = strings.TrimSpace(strings.Map(swfPrintable, note))
		queue, _, isQueue := swfQueue(note)
		namesQueueZero = namesQueueZero || isQueue && queue == 0
		if label, _ := swfLabel(note); !swfOwnLabel(label) {
			fmt.Fprintln(out, ";", note)
		}
	}
	fmt.Fprintf(out, "; MaxJobs: %d\n; MaxRecords: %[1]d\n", len(log.Jobs))
	if !log.Start.IsZero() {
		_, offset := log.Start.Zone()
		fmt.Fprintf(out, "; UnixStartTime: %d\n; TimeZone: %d\n", log.Start.Unix(), offset)
		if zone := log.Start.Location().String(); zone != "" && zone != "Local" {
			fmt.Fprintln(out, "; TimeZoneString:", strings.Map(swfPrintable, zone))
		}
		fmt.Fprintln(out, "; StartTime:", log.Start.Format("Mon Jan 02 15:04:05 MST 2006"))
	}
	if log.Procs > 0 {
		fmt.Fprintln(out, "; MaxProcs:", log.Procs)
	}
	for _, queue := range log.Interactive {
		fmt.Fprintf(out, "; Queue: %d interactive\n", queue)
	}
	if !namesQueueZero && slices.ContainsFunc(log.Jobs, inQueueZero) {
		fmt.Fprintln(out, "; Queue: 0 batch")
	}
}

// swfPrintable keeps a note on its own line, and out of a terminal's controls.
func swfPrintable(r rune) rune {
	if unicode.IsControl(r) || unicode.IsSpace(r) {
		return ' '
	}
	return r
}

// swfLine is fields that are each followed by a space.
type swfLine []byte

func (l swfLine) job(j *workload.Job) swfLine {
	return l.whole(j.Number).seconds(j.Submit).seconds(j.Wait).seconds(j.Run).whole(j.Procs).seconds(j.CPU).
		amount(j.MemoryKB).whole(j.RequestedProcs).seconds(j.RequestedTime).amount(j.RequestedMemoryKB).
		whole(j.Status).whole(j.User).whole(j.Group).whole(j.Application).whole(j.Queue).whole(j.Partition).
		whole(j.After).seconds(j.Think)
}

func (l swfLine) whole(n int) swfLine {
	return append(strconv.AppendInt(l, int64(max(n, workload.Unknown)), 10), ' ')
}

func (l swfLine) amount(x float64) swfLine {
	if x >= 0 && x <= swfMaxWhole {
		return append(strconv.AppendFloat(l, x, 'f', -1, 64), ' ')
	}
	return l.whole(workload.Unknown)
}

func (l swfLine) seconds(d time.Duration) swfLine {
	switch {
	case d < 0:
		return l.whole(workload.Unknown)
	case d%time.Second == 0:
		return l.whole(int(d / time.Second))
	}
	return l.amount(float64(d.Round(time.Microsecond).Microseconds()) / 1e6)
}
