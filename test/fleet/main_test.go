//go:build linux

// Package fleet tests the built program as a hub, with real agents and users.
package fleet

import (
	"io"
	"net/http"
	"os"
	"testing"
	"time"

	"sublet/internal/format/fileio"
	"sublet/internal/format/presence"
	"sublet/internal/hubapi"
	"sublet/internal/model/timeline"
	"sublet/test/desk"
)

func TestMain(m *testing.M) { desk.Main(m) }

func importTrace(s *desk.Server, trace timeline.Trace) {
	spans := map[string]timeline.Spans{}
	for _, machine := range trace {
		spans[machine.Name] = machine.Presences
	}
	s.Must(fileio.Write(s.Dir+"/lab.csv", func(w io.Writer) error { return presence.WriteSpans(w, spans, time.UTC) }))
	s.Sublet("hub", "import", "lab.csv", "--tz", "UTC")
}

func get[T any](tb testing.TB, client *hubapi.Client, route string) T {
	tb.Helper()
	answer, err := hubapi.Call[T](tb.Context(), client, http.MethodGet, route, nil)
	if err != nil {
		tb.Fatal(err)
	}
	return answer
}

func read(d *desk.Desk, name string) string {
	text, err := os.ReadFile(d.Dir + "/" + name)
	d.Must(err)
	return string(text)
}
