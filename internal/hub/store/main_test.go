package store

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	agentstore "sublet/internal/agent/store"
	"sublet/internal/model/timeline"
	"sublet/test/testenv"
)

func TestMain(m *testing.M) {
	testenv.Seed()
	m.Run()
}

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func opened(t *testing.T, dir string) *agentstore.Store {
	t.Helper()
	s, err := agentstore.Open(dir)
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func show(m timeline.Machine) string {
	var text strings.Builder
	for segment := range m.Segments(timeline.Extent(m.Presences, m.Gaps)) {
		fmt.Fprintf(&text, "%v %d-%d; ", segment.Kind, segment.Start.Unix(), segment.End.Unix())
	}
	return text.String()
}
