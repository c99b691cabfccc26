// Package morning tests, through the built program, what a queue tells its users: its
// forecast, the desktop's notification and the hook. It also tests what is done about GPUs.
package morning

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"sublet/internal/model/lease"
	"sublet/test/desk"
	"sublet/test/testenv"
)

func TestMain(m *testing.M) { desk.MainIsolated(m) }

// newDesk returns a desk of an ordinary user.
func newDesk(t *testing.T) *desk.Desk {
	d := desk.New(t)
	d.Env = append(d.Env, "XDG_RUNTIME_DIR="+d.Dir)
	if os.Geteuid() == 0 {
		const nobody = 65534
		d.User = &syscall.Credential{Uid: nobody, Gid: nobody}
		d.Must(os.Chmod(filepath.Dir(desk.Binary), 0o755), os.Chown(d.Dir, nobody, nobody), os.Chown(d.Keep, nobody, nobody))
	}
	return d
}

func startAgent(d *desk.Desk, flags ...string) *desk.Process {
	agent := d.Start(append([]string{"agent"}, flags...)...)
	testenv.Eventually(d, "the agent", func() bool { return d.Status().AgentPID == agent.Process.Pid })
	return agent
}

func submit(d *desk.Desk, script string, flags ...string) string {
	return strings.TrimSpace(d.Sublet(slices.Concat([]string{"submit"}, flags, []string{"--", "sh", "-c", script})...))
}

func read(d *desk.Desk, name string) string {
	text, _ := os.ReadFile(filepath.Join(d.Dir, name))
	return string(text)
}

// typeUntil gives input until there are so many notifications, and returns them.
func typeUntil(d *desk.Desk, shown func() []string, count int) []string {
	testenv.Eventually(d, "a notification", func() bool {
		d.Press()
		return len(shown()) >= count
	})
	return shown()
}

func TestTheOwnerHearsOnceAtTheirReturnAndTheHookAtTheEnd(t *testing.T) {
	bus := testenv.PrivateBus(t)
	d := newDesk(t)
	d.Env = append(d.Env, "DBUS_SESSION_BUS_ADDRESS="+bus, `SUBLET_NOTIFY_HOOK=["sh", "-c", "cat >> $DESK/mail"]`)
	d.Press()
	agent := startAgent(d)
	submit(d, "true")
	submit(d, "exit 3", "--name", "$(touch $DESK/ran) <b>")
	d.Leave()
	const failure = "Job 2 ($(touch $DESK/ran) <b>) failed"
	testenv.Eventually(t, "the hook", func() bool { return strings.Contains(read(d, "mail"), "The queue is empty") })
	d.Expect(read(d, "mail"), failure, "3")

	// The first key comes before the desktop is up.
	d.Press()
	d.Await(lease.Present)
	shown := testenv.Notifications(t, bus)
	d.Expect(typeUntil(d, shown, 1)[0], "1 job done, 1 failed", failure)

	testenv.Eventually(t, "the record of it", func() bool {
		return !strings.Contains(strings.Join(strings.Fields(read(d, "state/told.json")), ""), `"desktop":{}`)
	})
	agent.Kill()
	startAgent(d)
	d.Press()
	id := submit(d, "true")
	d.Leave()
	d.Sublet("wait", id)
	if all := typeUntil(d, shown, 2); len(all) != 2 || all[1] != "sublet: 1 job done\nThe queue is empty." {
		t.Errorf("%q", all)
	}
	if _, err := os.Stat(d.Dir + "/ran"); err == nil {
		t.Error("a job's name was run")
	}
}

func TestTheHookHearsOfARun(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.Fails("run", "--notify-hook", `["sh", "-c", "cat > $DESK/mail"]`, "--", "false")
	d.Expect(read(d, "mail"), "Job 1 (false) failed")
	d.Expect(d.Fails("agent", "--notify-hook", "mail me"), "--notify-hook", "write a list")
}

func TestOnASharedMachineEachSessionShowsItsOwnUsersJobs(t *testing.T) {
	desk.NeedIsolation(t)
	root := desk.New(t)
	root.Must(os.Chmod(root.Dir, 0o755), os.Chmod(filepath.Dir(desk.Binary), 0o755))
	startAgent(root, "--system", "--socket-dir", root.Dir+"/run", "--notify-hook", `["sh", "-c", "echo $SUBLET_QUEUE_USER $(cat) >> $DESK/mail"]`)
	var (
		users []*desk.Desk
		shown []func() []string
	)
	// A bus admits only users who have an account, as daemon and nobody do.
	for _, uid := range []int{1, 65534} {
		home, bus := fmt.Sprintf("%s/home%d", root.Dir, uid), testenv.PrivateBus(t)
		u := &desk.Desk{TB: t, Dir: home, Keyboard: home + "/keyboard", User: &syscall.Credential{Uid: uint32(uid), Gid: uint32(uid)}}
		u.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "XDG_RUNTIME_DIR=" + home, "SUBLET_SOCKET_DIR=" + root.Dir + "/run", "DBUS_SESSION_BUS_ADDRESS=" + bus}
		root.Must(os.Mkdir(home, 0o700), os.Chown(home, uid, uid), os.WriteFile(u.Keyboard, nil, 0o644))
		u.Leave()
		u.Start("session", "--presence", "file:"+u.Keyboard).AwaitPrinted("Reporting")
		u.Fails("wait", submit(u, "exit 1", "--name", fmt.Sprint("of", uid)))
		users, shown = append(users, u), append(shown, testenv.Notifications(t, bus))
	}
	for i, name := range []string{"of1", "of65534"} {
		if early := shown[i](); len(early) > 0 {
			t.Errorf("before the return: %q", early)
		}
		root.Expect(typeUntil(users[i], shown[i], 1)[0], "0 jobs done, 1 failed\n", name)
	}
	testenv.Eventually(t, "the hook", func() bool { return strings.Count(read(root, "mail"), "\n") == 2 })
	root.Expect(read(root, "mail"), "daemon sublet: 0 jobs done, 1 failed Job 1 (of1)", "nobody sublet: 0 jobs done, 1 failed Job 2 (of65534)")
	submit(users[0], "true", "--time", "1h")
	root.Expect(users[0].Sublet("queue"), "should be done at about")
}

func TestTheQueueIsForecastWithAndWithoutAnAgent(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	agent := startAgent(d, "--slots", "2")
	d.Sublet("wait", submit(d, "sleep 1; echo 0"))
	d.Sublet("pause", "3h")
	for i := range 10 {
		submit(d, fmt.Sprint("sleep 1; echo ", i+1))
	}
	for range 2 {
		var queue struct {
			Jobs []struct {
				Expected float64 `json:"expected_s"`
				Ran      float64 `json:"ran_s"`
			}
			Work   float64   `json:"expected_work_s"`
			Finish time.Time `json:"expected_finish"`
		}
		printed := d.Sublet("queue", "--json")
		d.Must(json.Unmarshal([]byte(printed), &queue))
		ran := queue.Jobs[0].Ran
		if queue.Jobs[1].Expected != ran || math.Abs(queue.Work-5*ran) > 0.01 || time.Until(queue.Finish) < 2*time.Hour {
			t.Error(printed)
		}
		agent.Kill()
	}
}

func TestACommandsTimeOutlastsClean(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	startAgent(d)
	d.Sublet("wait", submit(d, "sleep 1.1"))
	d.Sublet("pause")
	d.Sublet("clean")
	submit(d, "sleep 1.1")
	testenv.Eventually(t, "the estimate", func() bool { return strings.Contains(d.Sublet("queue", "--json"), "earlier runs") })
}
