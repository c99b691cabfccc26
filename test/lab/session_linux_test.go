package lab

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"sublet/internal/agent/control"
	"sublet/internal/model/lease"
	"sublet/test/desk"
	"sublet/test/testenv"
)

// startDesktop gives the user an X server.
func (u *user) startDesktop() *desk.Process {
	testenv.Need(u.lab, "Xvfb", "xdotool")
	// Only root may make the folder of X sockets, so this one does without.
	server := u.lab.Launch(u.command("Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-nolisten", "unix", "-noreset", "-screen", "0", "64x64x24"))
	testenv.Eventually(u.lab, "the X server", func() bool {
		for line := range strings.Lines(server.Printed()) {
			if number, err := strconv.Atoi(strings.TrimSpace(line)); err == nil {
				u.env = append(u.env, "DISPLAY=:"+strconv.Itoa(number))
				return true
			}
		}
		return false
	})
	return server
}

func (u *user) startReporter(args ...string) *desk.Process {
	reporter := u.lab.Launch(u.command(desk.Binary, append([]string{"session"}, args...)...))
	testenv.Eventually(u.lab, "the reporter to start", func() bool { return reporter.Printed() != "" })
	return reporter
}

func TestASessionReportsItsDesktopOrLeavesItUnknown(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	u, other := l.newUser(), l.newUser()
	server := u.startDesktop()
	reporter := u.startReporter()
	reporter.AwaitPrinted("Waiting for the system agent")
	args := desk.Run(desk.Stubborn, "--system", "--timeout", "2s")
	agent := l.Start(args...)
	l.AwaitRunning()

	for range 2 {
		pressed := time.Now().Truncate(time.Second)
		u.run(true, "xdotool", "key", "a")
		testenv.Eventually(t, "the key to be seen", func() bool { return !l.look().LastInput.Before(pressed) })
		l.Await(lease.Lent)
		// The second key goes to an agent that the reporter had to find again.
		agent.Kill()
		agent = l.Start(args...)
		l.Await(lease.Lent)
	}

	reporter.Signal(syscall.SIGSTOP)
	l.Await(lease.Unknown)
	l.AwaitFrozen()
	reporter.Signal(syscall.SIGCONT)
	l.AwaitRunning()

	reporter.Kill()
	l.Await(lease.Unknown)
	keys, _ := other.keyboard()
	other.env = append(other.env, u.env[len(u.env)-1])
	other.startReporter(keys).AwaitPrinted("Reporting")
	u.sublet("away")
	l.stays(lease.Unknown)
	server.Signal(syscall.SIGTERM)
	l.Await(lease.Lent)
}

func TestASessionIsToldWhenAGuestRuns(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	u := l.newUser()
	l.Start(desk.Run(desk.Stubborn, "--system")...)
	l.AwaitRunning()
	join := func() (stream *control.Stream, err error) {
		u.act(func() { stream, err = control.Join(l.sockets, "", "") })
		if err == nil {
			t.Cleanup(stream.Close)
		}
		return stream, err
	}
	stream, err := join()
	l.Must(err)
	if cue, err := stream.NextCue(); err != nil || cue != (control.Cue{Alert: true, Hold: true}) {
		t.Errorf("while lent: %+v, %v", cue, err)
	}
	l.Must(stream.SendReport(func() control.Report { return control.Report{LastInput: time.Now(), Sees: true} }))
	for cue := (control.Cue{Alert: true}); cue != (control.Cue{}); {
		cue, err = stream.NextCue()
		l.Must(err)
	}
	l.AwaitFrozen()
	testenv.Eventually(t, "the limit on sessions", func() bool {
		_, err := join()
		return err != nil && strings.Contains(err.Error(), "8 sessions")
	})
}

// BenchmarkInputToFreeze compares an input that comes through a reporter with
// one that the agent sees itself.
func BenchmarkInputToFreeze(b *testing.B) {
	l := newLab(b)
	u := l.newUser()
	keys, typed := u.keyboard()
	u.startReporter(keys)
	l.Start(desk.Run(desk.Stubborn, "--system", "--timeout", "1s")...)
	measure := func(input func()) time.Duration {
		l.AwaitRunning()
		began := time.Now()
		for input(); !l.GuestIs(true) && time.Since(began) < time.Second; {
			time.Sleep(500 * time.Microsecond)
		}
		return time.Since(began)
	}
	var reported, direct []time.Duration
	for b.Loop() {
		reported, direct = append(reported, measure(func() { typed(0) })), append(direct, measure(l.Press))
	}
	for name, times := range map[string][]time.Duration{"reported": reported, "direct": direct} {
		slices.Sort(times)
		b.ReportMetric(times[len(times)/2].Seconds()*1e3, name+"-median-ms")
		b.ReportMetric(slices.Max(times).Seconds()*1e3, name+"-worst-ms")
	}
}

// The test is not parallel, because the others' processes would be load.
func TestAServiceAccountIsNotTheOwner(t *testing.T) {
	l := newLab(t)
	service, person := l.newUser(), l.newUser()
	work := func(u *user) (typeLine func()) {
		master, slave, err := pty.Open()
		l.Must(err, slave.Chown(u.id, u.id))
		t.Cleanup(func() { _ = master.Close() })
		shell := u.command("sh", "-c", "read line; while :; do :; done")
		shell.Stdin, shell.SysProcAttr.Setsid, shell.SysProcAttr.Setctty = slave, true, true
		l.Launch(shell)
		l.Must(slave.Close())
		return func() {
			_, err := master.WriteString("\n")
			l.Must(err)
		}
	}
	l.Start("agent", "--system", "--presence=auto", "--presence=file:"+l.Keyboard, "--timeout", "1s", "--max-load", "0.005",
		"--service-account", strconv.Itoa(service.id), "--service-account", "root")
	before := l.Await(lease.Lent).LastInput
	work(service)()
	for range 3 {
		l.stays(lease.Lent)
	}
	if got := l.look().LastInput; !got.Equal(before) {
		t.Errorf("the service's terminal was input at %v", got)
	}
	work(person)()
	// A terminal that is found before its shell is looked at again, perhaps after the load has shown.
	testenv.Eventually(t, "the person's terminal to be input", func() bool { return l.look().LastInput.After(before) })
	l.awaitReason("using the processor")
}

func TestNoSignOfTheDesktopsIsNotAbsence(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	if exists("/dev/input") && os.Getenv("SUBLET_VM") == "" {
		l.Must(syscall.Mount("tmpfs", "/dev/input", "tmpfs", 0, ""))
	}
	l.Start("agent", "--system", "--presence=auto", "--timeout", "1s")
	l.awaitReason("no logind")
	l.newUser().startReporter().AwaitPrinted("cannot be read")
	l.stays(lease.Unknown)
}
