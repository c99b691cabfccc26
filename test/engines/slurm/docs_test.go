//go:build linux

package slurm

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"sublet/internal/model/lease"
	"sublet/test/desk"
	"sublet/test/manual"
	"sublet/test/testenv"
)

// TestThePageWorksAsWritten runs every command of the page in order, with this
// cluster's names and paths. It has the controller to itself.
func TestThePageWorksAsWritten(t *testing.T) {
	needCluster(t)
	testenv.Need(t, "openssl")
	n := nodeNamed(t, "desk01")
	n.Env = append(n.Env, "PATH="+filepath.Dir(desk.Binary)+":"+os.Getenv("PATH"))
	page := strings.NewReplacer("/etc/slurm/slurm.conf", shared.conf, "/etc/sublet", n.Dir, "/var/lib/slurm", n.Dir,
		"01-50", "01-02", " :6830", " 127.0.0.1:6830", "controller", "localhost").Replace(manual.Read(t, "../../..", "docs/engines.md#Slurm"))
	r := reader{node: n}
	for _, block := range manual.Blocks(page) {
		if block.Language == "toml" {
			n.Must(os.MkdirAll(n.Dir+"/sublet", 0o755), os.WriteFile(n.Dir+"/sublet/config.toml", []byte(block.Text), 0o644),
				os.Rename(n.Dir+"/tokens/desk01.token", n.Dir+"/node.token"))
			continue
		}
		for _, line := range block.Lines() {
			r.follow(line)
		}
	}
	n.Expect(r.printed, "munge key", "slurm-relay", "accepts the token", "--partition=desktops", "Submitted batch job", "sublet_closed_desk01")
	if r.agents != 2 || n.closed() {
		t.Errorf("the page ran %d agents, and left %v", r.agents, n.reservations())
	}
}

// reader is an administrator who follows the page.
type reader struct {
	*node
	printed string
	agents  int
}

func (r *reader) follow(line string) {
	switch {
	case strings.HasPrefix(line, "sublet relay --"):
		r.awaitListening(r.Launch(r.Command("sh", "-c", "exec "+line)))
	case strings.HasPrefix(line, "sublet agent"):
		r.tryAgent(line)
	default:
		output, err := r.Command("sh", "-c", line).CombinedOutput()
		r.Logf("$ %s\n%s", line, output)
		r.Must(err)
		r.printed += string(output) + must(r, "cat", shared.conf)
		if regexp.MustCompile(`(?m)^slurm-\S+ +(broken|absent)`).Match(output) {
			r.Error("doctor found a fault")
		}
	}
}

// tryAgent has an agent lend for one job, and then stops it.
func (r *reader) tryAgent(line string) {
	r.agents++
	r.Press()
	agent := r.Launch(r.Command("sh", "-c", "exec "+line))
	r.Await(lease.Present)
	r.awaitClosed(true)
	id := r.submit("true", "--partition=desktops")
	r.Expect(r.job(id, "%T %l"), "PENDING 1:00:00")
	r.Leave()
	r.awaitJob(id, "COMPLETED")
	agent.Signal(syscall.SIGTERM)
	agent.ExitStatus()
	r.awaitClosed(true)
}
