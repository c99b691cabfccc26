package joblog

import (
	"fmt"
	"math"
	"strings"

	"sublet/internal/format/table"
	"sublet/internal/model/workload"
)

// noValue reports whether a cell is a way of saying that there is none.
func noValue(cell string) bool {
	if cell != "" && '0' <= cell[0] && cell[0] <= '9' {
		return false
	}
	switch strings.ToLower(cell) {
	case "", "-", "-1", "-1.0", "unknown", "none", "unlimited", "infinite", "invalid", "partition_limit", "partition+",
		"n/a", "#n/a", "na", "nan", "nat", "null", "undefined":
		return true
	}
	return false
}

// parseCount reads a number of processors, nodes or tasks. Slurm shortens 2048 to 2K.
func parseCount(in *table.Input, cell string) (int, error) {
	digits, shortened := strings.CutSuffix(cell, "K")
	count, err := in.Amount(digits)
	if shortened {
		count = math.Round(count * 1024)
	}
	if err == nil && count != math.Trunc(count) {
		err = fmt.Errorf("%.60q is not a whole number", cell)
	}
	return knownCount(count), err
}

// parseMemory reads an amount such as 62.50G, in KB. A bare number is in unitKB,
// and is unknown if that is 0.
func parseMemory(in *table.Input, cell string, unitKB float64) (float64, error) {
	text := strings.TrimSuffix(strings.TrimSuffix(strings.ToUpper(cell), "B"), "I")
	if text != "" {
		if power := strings.IndexByte("KMGTP", text[len(text)-1]); power >= 0 {
			text, unitKB = strings.TrimSpace(text[:len(text)-1]), math.Pow(1024, float64(power))
		}
	}
	amount, err := in.Amount(text)
	if err != nil && strings.Trim(text, "0123456789.,") != "" {
		err = fmt.Errorf("%.60q is not an amount of memory, as in 512M or 1.5G", cell)
	}
	if unitKB == 0 && amount > 0 {
		return workload.Unknown, err
	}
	return amount * unitKB, err
}

// resource returns one count from a list such as cpu=8,mem=24000M,node=1.
func resource(list, kind string) string {
	for item := range strings.SplitSeq(list, ",") {
		if name, count, _ := strings.Cut(item, "="); name == kind {
			return count
		}
	}
	return ""
}
