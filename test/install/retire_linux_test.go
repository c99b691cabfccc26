package install

import (
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"sublet/internal/agent/retire"
	"sublet/internal/model/lease"
	"sublet/test/desk"
	"sublet/test/testenv"
)

// frozenRun returns a run whose owner has come back. The guest ignores SIGTERM.
func frozenRun(d *desk.Desk, program string) *desk.Process {
	run := d.Launch(d.Command(program, desk.Run(desk.Stubborn, "--grace", "200ms")...))
	d.AwaitRunning()
	d.Press()
	d.AwaitFrozen()
	return run
}

func expectNoGuest(d *desk.Desk) {
	d.Helper()
	if left := d.GuestPIDs(); len(left) > 0 {
		d.Errorf("the guest's processes %v are left", left)
	}
}

func TestRetireEndsAFrozenGuest(t *testing.T) {
	for name, spoil := range map[string]func(*desk.Process){
		"of a run":           func(*desk.Process) {},
		"of a suspended run": func(run *desk.Process) { run.Signal(syscall.SIGSTOP) },
		"of a killed run":    (*desk.Process).Kill,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d, other := desk.New(t), desk.New(t)
			frozenRun(other, desk.Binary)
			spoil(frozenRun(d, desk.Binary))
			d.Expect(d.Sublet("retire"), "process")
			expectNoGuest(d)
			d.Expect(d.Sublet("retire"), "nothing to undo")
			other.AwaitFrozen()
		})
	}
}

func TestRetireForEveryoneKeepsToItsOwnProgramFile(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("--everyone needs root")
	}
	// The notes in real users' homes are not this test's to act on.
	private := []string{"unshare", "--mount", "sh", "-ec", `mount --bind /dev/null /etc/passwd; exec "$@"`, "sh"}
	if output, err := exec.Command(private[0], append(private[1:], "true")...).CombinedOutput(); err != nil {
		t.Skipf("cannot hide /etc/passwd: %s", output)
	}
	admin, user, stranger := desk.New(t), desk.New(t), desk.New(t)
	program := admin.Dir + "/sublet"
	install := func() { admin.Must(exec.Command("install", desk.Binary, program).Run()) }
	install()
	frozenRun(user, program).Kill()
	frozenRun(stranger, desk.Binary)
	// The second is an upgrade.
	install()

	admin.Must(os.WriteFile(admin.Dir+"/broken.toml", []byte("cost ="), 0o644))
	output, err := admin.Command(private[0], append(private[1:], program, "retire", "--everyone", "--json",
		"--config", "broken.toml", "--state-dir", admin.State)...).Output()
	var result struct{ Folders []retire.Outcome }
	admin.Must(err, json.Unmarshal(output, &result))
	// It cancels the job in the queue, and ends its processes.
	if len(result.Folders) != 2 || result.Folders[0].StateDir != user.State || len(result.Folders[0].Undone) != 2 {
		t.Errorf("it printed %s", output)
	}
	expectNoGuest(user)
	stranger.AwaitFrozen()
}

func TestRetireRunsTheHookThatTheAgentWasGiven(t *testing.T) {
	hook := func(name string) []string {
		return []string{"--" + name + "-hook", `["sh", "-c", "echo ` + name + `, $SUBLET_LEASE_EVENT >> calls"]`}
	}
	for last, extra := range map[string][]string{"lend, lend": nil, "retire, retire": hook("retire")} {
		t.Run(last, func(t *testing.T) {
			t.Parallel()
			d := desk.New(t)
			calls := func() string {
				text, _ := os.ReadFile(d.Dir + "/calls")
				return strings.TrimSpace(string(text))
			}
			d.Press()
			d.Start(slices.Concat([]string{"agent", "--engine", "hooks"}, hook("lend"), hook("reclaim"), extra)...)
			d.Await(lease.Present)
			testenv.Eventually(t, "the reclaim hook", func() bool { return calls() != "" })
			for range 2 {
				elsewhere := d.Command(desk.Binary, "retire")
				elsewhere.Dir = "/"
				d.Must(elsewhere.Run())
				if want := "reclaim, reclaim\n" + last; calls() != want {
					t.Fatalf("the hooks ran as %q, want %q", calls(), want)
				}
			}
		})
	}
}

func TestRetireSaysWhatIsLeftAndCanBeTriedAgain(t *testing.T) {
	d := desk.New(t)
	d.Press()
	d.Start("agent", "--engine", "hooks", "--lend-hook", "false", "--reclaim-hook", "true")
	testenv.Eventually(t, "the reclaim hook", func() bool {
		_, err := os.Stat(d.State + "/hooks.json")
		return err == nil
	})
	d.Await(lease.Present)
	cmd := d.Command(desk.Binary, "retire")
	output, _ := cmd.CombinedOutput()
	if d.Expect(string(output), "Stopped the agent", "to finish by hand"); cmd.ProcessState.ExitCode() != 1 {
		t.Errorf("it ended with %v", cmd.ProcessState)
	}
	d.Expect(d.Sublet("retire", "--engine", "hooks", "--lend-hook", "true", "--reclaim-hook", "true"), "Ran the lend hook")
	d.Expect(d.Sublet("retire"), "nothing to undo")
}
