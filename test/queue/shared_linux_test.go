package queue

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"sublet/test/desk"
)

// userOf returns another user of the machine, who has no settings but the socket's place.
func userOf(machine *desk.Desk, uid int) student {
	home := fmt.Sprintf("%s/home%d", machine.Dir, uid)
	machine.Must(os.Mkdir(home, 0o700), os.Chown(home, uid, uid))
	return student{&desk.Desk{
		TB: machine.TB, Dir: home, User: &syscall.Credential{Uid: uint32(uid), Gid: uint32(uid)},
		Env: []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "DESK=" + machine.Dir, "SUBLET_SOCKET_DIR=" + machine.Dir + "/run"},
	}}
}

func TestOnASharedMachineJobsRunAsTheirUsersWhoSeeOnlyTheirOwn(t *testing.T) {
	desk.NeedIsolation(t)
	t.Parallel()
	root := student{desk.New(t)}
	root.Must(os.Chmod(root.Dir, 0o755), os.Chmod(filepath.Dir(desk.Binary), 0o755))
	agent := root.Start("agent", "--system", "--socket-dir", root.Dir+"/run")
	root.await("the agent", func() bool { return root.Status().AgentRunning })
	ann, bob := userOf(root.Desk, 61001), userOf(root.Desk, 61002)

	failed := ann.submit("id -u; pwd; touch made; exit 9", "--name", "thesis")
	held := ann.submit(gate + "echo thesis")
	bob.exits(0, "wait", bob.submit("id -u"))
	ann.exits(1, "wait", failed)
	if got, want := ann.Sublet("logs", failed)+bob.Sublet("logs"), "61001\n"+ann.Dir+"\n61002\n"; got != want {
		t.Errorf("the logs are %q, want %q", got, want)
	}
	if a, b := ann.jobs(), bob.jobs(); len(a) != 2 || len(b) != 1 {
		t.Errorf("one sees %+v, and the other %+v", a, b)
	}
	ann.Expect(ann.Sublet("status"), "thesis", "1 failed")
	for _, args := range [][]string{{"queue"}, {"status"}, {"status", "--json"}, {"__complete", "logs", ""}, {"wait"}} {
		if r := bob.exits(0, args...); strings.Contains(r.stdout+r.stderr, "thesis") {
			t.Errorf("%v shows another's job:\n%+v", args, r)
		}
	}
	for _, args := range [][]string{
		{"logs", failed}, {"logs", "thesis"}, {"wait", failed}, {"retry", failed}, {"cancel", held}, {"limit", held, "--memory", "1MiB"},
		{"clean", failed}, {"submit", "--after", failed, "true"},
	} {
		bob.Expect(bob.Fails(args...), "no job")
	}
	bob.Sublet("cancel", "--all")
	bob.Sublet("retry", "--failed")
	bob.Sublet("clean", "--all")
	root.write("go", "")
	ann.exits(0, "wait", held)
	if j := ann.job(failed); j.Attempts != 1 {
		t.Errorf("the failed job is now %+v", j)
	}

	agent.Kill()
	ann.Expect(ann.Fails("submit", "true"), "system agent", "not running")
	if _, err := os.Stat(ann.Dir + "/.local"); err == nil {
		t.Error("the user was given a queue or an agent of their own")
	}
}
