//go:build linux

package manual

import (
	"net"
	"os"
	"testing"
	"time"

	"sublet/internal/model/timeline"
	"sublet/test/desk"
	"sublet/test/testenv"
)

const checkout = "../.."

func TestMain(m *testing.M) { desk.Main(m) }

func newReader(t *testing.T) *Reader {
	t.Parallel()
	r := NewReader(desk.New(t), checkout)
	// The hub's usual address may be taken.
	port, err := net.Listen("tcp", "127.0.87.51:0")
	r.Must(err)
	r.Must(port.Close())
	r.Env = append(r.Env, "SUBLET_LISTEN="+port.Addr().String())
	return r
}

func TestTheREADME(t *testing.T) {
	r := newReader(t)
	r.Expect(r.Follow("README.md"), "restoring", "presence  ", "the thesis is built", "A generated lab is at")
	if _, err := os.Stat(r.Dir + "/bin/sublet"); err != nil {
		t.Error(err)
	}
}

func TestTheOwnersGuide(t *testing.T) {
	r := newReader(t)
	r.ImportTrace(lastMonth())
	r.Expect(r.Follow("docs/owner.md"), "the thesis is built", "Harvest", "paused", "machine,start,end", "Erased the history")
}

// lastMonth is an owner who comes every day, and left some hours ago.
func lastMonth() timeline.Machine {
	return testenv.Daily(time.Now().Truncate(time.Hour).Add(-30*timeline.Day-12*time.Hour), 31, 8*time.Hour)
}
