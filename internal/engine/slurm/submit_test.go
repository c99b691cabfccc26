package slurm

import (
	"testing"
	"time"

	"sublet/internal/engine"
)

var sixHours = engine.Hold{ID: "k3", User: "ada", Start: time.Unix(3600, 0), End: time.Unix(7*3600, 0)}

func TestTheSubmitLineHoldsOnlyNamesOfNodes(t *testing.T) {
	for want, nodes := range map[string][]string{
		"sbatch --reservation=sublet_hold_k3_desk01 --time=360 job.sh":                              {"$(id)", "desk01", "a b"},
		"for node in a-1 b.2; do sbatch --reservation=sublet_hold_k3_$node --time=360 job.sh; done": {"a-1", "b.2"},
		"": {"<script>"},
	} {
		if got := SubmitLine(engine.Submission{Hold: sixHours, Nodes: nodes, Told: true}); got != want {
			t.Errorf("%q gave %s", nodes, got)
		}
	}
}

func TestOnlyAReturnInsideAHoldIsMoved(t *testing.T) {
	next := engine.Hold{Start: sixHours.End, End: time.Unix(9*3600, 0)}
	for _, c := range []struct{ now, until, want int64 }{{0, 1800, 1800}, {0, 7200, 9 * 3600}, {4000, 1800, 9 * 3600}, {4000, 10 * 3600, 10 * 3600}} {
		if got := pastHolds(time.Unix(c.until, 0), []engine.Hold{sixHours, next}, time.Unix(c.now, 0)); got.Unix() != c.want {
			t.Errorf("%+v gave %d", c, got.Unix())
		}
	}
}
