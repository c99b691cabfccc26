//go:build linux

package htcondor

import (
	"encoding/json"
	"strings"
	"syscall"
	"testing"

	"sublet/internal/model/health"
	"sublet/test/manual"
)

// broken returns what doctor finds wrong with HTCondor.
func (p *pool) broken() string {
	var report struct{ Checks []health.Check }
	p.Must(json.Unmarshal([]byte(p.Sublet("doctor", "--engine", "htcondor", "--json")), &report))
	var found []string
	for _, check := range report.Checks {
		if strings.HasPrefix(check.Name, "htcondor-") && check.Status != health.Works {
			found = append(found, check.Name+": "+check.Detail)
		}
	}
	return strings.Join(found, "\n")
}

func TestTheManualsCommandsWork(t *testing.T) {
	t.Parallel()
	p := configure(t, "POLLING_INTERVAL = 5", "USE_SHARED_PORT = true")
	blocks := manual.Blocks(strings.ReplaceAll(manual.Read(t, "../../..", "docs/engines.md#HTCondor"), "/etc/condor", p.Dir))
	if len(blocks) != 4 {
		t.Fatalf("the page has %d examples, and this test knows four", len(blocks))
	}
	commands, job, status, authorization := blocks[0].Lines(), blocks[1].Text, blocks[2].Text, blocks[3].Text
	// The tests' user stands for root.
	p.write("config.d/20-write.conf", strings.Replace(authorization, "condor@", "daemon@", 1))
	p.Expect(p.broken(), "htcondor-startd: the startd cannot be queried")
	p.start()
	p.Expect(p.broken(), "START of slot1@localhost does not use SubletLent")

	for _, command := range commands[:len(commands)-1] {
		p.run("sh", "-c", command)
	}
	p.until("doctor to find nothing wrong", func() bool { return p.broken() == "" })
	p.Launch(p.Command("sh", "-c", "exec "+commands[len(commands)-1]))

	p.write("simulate", "#!/bin/sh\necho simulated\n")
	p.write("job", job)
	p.run("condor_submit", "job")
	p.until("the job's output", func() bool { return p.read("simulate.out") == "simulated\n" })
	listing := p.run("sh", "-ec", status)
	p.Expect(listing, "slot1@localhost", "true")
}

func TestASpoiltSetUpIsReported(t *testing.T) {
	t.Parallel()
	p := newPool(t, "POLLING_INTERVAL = 5")
	p.Press()
	for _, c := range []struct{ setting, doctor, agent string }{
		{"SUSPEND = false", "SUSPEND does not use", ""},
		{"CONTINUE_VANILLA = true", "CONTINUE_VANILLA does not use", ""},
		{"POLLING_INTERVAL = 60", "POLLING_INTERVAL is 60", ""},
		{"START = true", "START of slot1@localhost does not use", "would start a job though it is not lent"},
		{"STARTD.ALLOW_WRITE = root@*", "htcondor-authorization", "WRITE authorization"},
	} {
		p.write("config.d/99-later.conf", c.setting+"\n")
		p.signal(p.master, syscall.SIGHUP, "condor_startd")
		p.until("doctor to report "+c.setting, func() bool { return strings.Contains(p.broken(), c.doctor) })
		if c.agent != "" {
			agent := p.agent()
			p.until("the agent to report "+c.setting, func() bool { return strings.Contains(agent.Printed(), c.agent) })
			agent.Kill()
		}
	}
}
