package htcondor

import (
	"strings"
	"testing"
	"time"

	"sublet/internal/engine"
)

func TestTheSubmitLineHoldsOnlyNamesOfHosts(t *testing.T) {
	hold, others := engine.Hold{ID: "k3", User: "ada", Start: time.Unix(60, 0), End: time.Unix(120, 0)}, []string{"it's", `a"`, "$(X)", "a,b"}
	if line := SubmitLine(engine.Submission{Hold: hold, Nodes: others}); line != "" {
		t.Errorf("got %s", line)
	}
	if line := SubmitLine(engine.Submission{Hold: hold, Nodes: append(others, "a.example", "b")}); !strings.HasSuffix(line, `time() >= 60 && stringListIMember(TARGET.Machine, "a.example,b")'`) {
		t.Errorf("got %s", line)
	}
}
