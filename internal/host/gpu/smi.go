package gpu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"sublet/internal/host/child"
	"sublet/internal/host/proc"
)

// smiTimeout allows for a driver that must first set the cards up, which takes seconds.
const smiTimeout = 10 * time.Second

var errHung = errors.New("nvidia-smi does not answer")

// smi runs nvidia-smi(1).
type smi struct {
	program string
	timeout time.Duration
	// stuck counts the runs that were killed and have not ended. One that waits inside a
	// broken driver never will, so no other is started meanwhile.
	stuck atomic.Int32
	// spent is the processor time of all runs, in nanoseconds.
	spent atomic.Int64
}

func (s *smi) run(ctx context.Context, args ...string) (string, error) {
	if s.stuck.Load() > 0 {
		return "", errHung
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, s.program, args...)
	cmd.WaitDelay = time.Second
	child.NewGroup(cmd)
	var (
		output []byte
		err    error
		ended  = make(chan struct{})
	)
	go func() {
		defer close(ended)
		output, err = cmd.Output()
	}()
	select {
	case <-ended:
	case <-ctx.Done():
		s.stuck.Add(1)
		go func() {
			<-ended
			s.stuck.Add(-1)
		}()
		return "", errHung
	}
	if state := cmd.ProcessState; state != nil {
		s.spent.Add(int64(state.UserTime() + state.SystemTime()))
	}
	if err != nil {
		said, _, _ := strings.Cut(strings.TrimSpace(string(output)), "\n")
		return "", fmt.Errorf("nvidia-smi: %s", cmp.Or(said, err.Error()))
	}
	return string(output), nil
}

// query returns a row of some properties for each of the cards, or for all if none is named.
func (s *smi) query(ctx context.Context, cards Cards, properties ...string) (rows [][]string, err error) {
	args := []string{"--query-gpu=" + strings.Join(properties, ","), "--format=csv,noheader,nounits"}
	if len(cards) > 0 {
		args = append(args, "-i", cards.indices(""))
	}
	output, err := s.run(ctx, args...)
	for line := range strings.Lines(output) {
		if row := strings.Split(strings.TrimSpace(line), ", "); len(row) == len(properties) {
			rows = append(rows, row)
		}
	}
	return rows, err
}

// cards returns those that nvidia-smi lists. Under WSL one device file leads to them all.
func (s *smi) cards(ctx context.Context, root string) (cards Cards) {
	rows, _ := s.query(ctx, nil, "index", "pci.bus_id", "uuid")
	for _, row := range rows {
		// It gives the domain eight digits, where the kernel gives four.
		id := strings.ToLower(row[1][max(0, len(row[1])-len("0000:00:00.0")):])
		dir := filepath.Join(root, "sys/bus/pci/devices", id)
		cards = append(cards, Card{ID: id, vendor: nvidia, uuid: row[2], dir: dir, nodes: []string{"/dev/nvidia" + row[0], "/dev/dxg"}})
	}
	return cards
}

// memory returns a card's free and total bytes.
func (s *smi) memory(ctx context.Context, card Card) (free, total int64, err error) {
	rows, err := s.query(ctx, Cards{card}, "memory.free", "memory.total")
	if len(rows) != 1 {
		return 0, 0, cmp.Or(err, errors.New("nvidia-smi does not list it"))
	}
	return proc.Number(rows[0][0]) << 20, proc.Number(rows[0][1]) << 20, nil
}

// smiProcess is one process on one card.
type smiProcess struct {
	index, pid int
	// share is that of the last second in which its busiest engine worked for it.
	share float64
	bytes int64
}

// processes lists both those that compute and those that draw. It takes about a second.
func (s *smi) processes(ctx context.Context, cards Cards) ([]smiProcess, error) {
	output, err := s.run(ctx, "pmon", "-c", "1", "-s", "um", "-i", cards.indices(""))
	if err != nil {
		return nil, err
	}
	return parseMonitor(output)
}

// parseMonitor goes by the heading, because each driver has other columns. A dash stands
// for no figure.
func parseMonitor(output string) (processes []smiProcess, err error) {
	var heading []string
	for line := range strings.Lines(output) {
		if rest, isComment := strings.CutPrefix(line, "#"); isComment {
			if heading == nil {
				heading = strings.Fields(rest)
			}
			continue
		}
		row := map[string]int{}
		for i, word := range strings.Fields(line) {
			if n, err := strconv.ParseUint(word, 10, 31); err == nil && i < len(heading) {
				row[heading[i]] = int(n)
			}
		}
		if row["pid"] > 0 {
			percent := min(100, max(row["sm"], row["enc"], row["dec"]))
			processes = append(processes, smiProcess{row["gpu"], row["pid"], float64(percent) / 100, int64(row["fb"]) << 20})
		}
	}
	if !slices.Contains(heading, "pid") {
		return nil, errors.New("nvidia-smi cannot list this card's processes")
	}
	return processes, nil
}
