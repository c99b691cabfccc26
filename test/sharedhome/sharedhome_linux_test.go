package sharedhome

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"sublet/internal/model/lease"
	"sublet/test/desk"
	"sublet/test/testenv"
)

func TestMachinesThatStartTogetherEachRunAnAgent(t *testing.T) {
	for name, other := range map[string]struct{ host, id, firstID string }{
		"unlike": {"b", "id-b", "id-a"}, "cloned": {"b", "id-a", "id-a"}, "cloned with the name": {"a", "id-a", "id-a"}, "with no id": {"b", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, network)
			a, b := s.boot("a", other.firstID, "aa"), s.boot(other.host, other.id, "bb")
			a.storeOldHistory()
			first, second := a.start("agent"), b.start("agent")
			// A command that came before the claims could open either machine's folder.
			first.AwaitPrinted(":")
			second.AwaitPrinted(":")
			a.awaitAgent(first)
			b.awaitAgent(second)
			a.sublet("pause")
			if a.status().State != lease.Paused || b.status().State == lease.Paused {
				t.Errorf("after a pause on the first, they are %s and %s", a.status().State, b.status().State)
			}
			b.expectOldHistory(!strings.Contains(a.sublet("history", "export"), oldDay))
			b.sublet("retire")
			a.awaitAgent(first)
		})
	}
}

func TestALookClaimsNothingAndAPauseDoes(t *testing.T) {
	a, b := newSite(t, network).two()
	a.storeOldHistory()
	b.status()
	b.expectOldHistory(true)
	a.sublet("pause")
	if b.awaitAgent(b.start("agent")).State == lease.Paused || a.status().State != lease.Paused {
		t.Error("the pause went to the other machine")
	}
	a.expectOldHistory(true)
	b.expectOldHistory(false)
}

func TestAnOlderAgentThatStillRunsKeepsItsFolder(t *testing.T) {
	a, b := newSite(t, network).two()
	a.storeOldHistory()
	old := a.Launch(a.older("agent"))
	a.awaitAgent(old)
	// Another command that looks at the folder has these open too.
	b.Launch(b.command("sh", "-c", `exec 3<"$0" 4<"$0/agent.lock"; echo open; sleep 600`, b.stateHome)).AwaitPrinted("open")
	b.awaitAgent(b.start("agent"))
	b.expectOldHistory(false)
	b.sublet("history", "forget")
	a.stop(old, syscall.SIGTERM)
	a.awaitAgent(a.start("agent"))
	a.expectOldHistory(true)
}

// leaveFrozenGuest returns the arguments of an older run that was killed.
func (m *machine) leaveFrozenGuest() []string {
	args := desk.Run([]string{"sh", "-c", `echo start >> started; until [ -e finish ]; do sleep 0.05; done`})
	run := m.Launch(m.older(args...))
	testenv.Eventually(m, "the guest", func() bool {
		_, err := os.Stat(m.Dir + "/started")
		return err == nil
	})
	m.stop(run, syscall.SIGKILL)
	return args
}

func TestAFrozenGuestIsResumedThoughAnotherMachineUpgradesFirst(t *testing.T) {
	s := newSite(t, network)
	a, b := s.two()
	a.storeOldHistory()
	args := a.leaveFrozenGuest()
	b.awaitAgent(b.start("agent"))
	s.Expect(a.status().Hint, "left frozen")
	s.Must(os.WriteFile(s.Dir+"/finish", nil, 0o644))
	a.sublet(args...)
	if started, _ := os.ReadFile(s.Dir + "/started"); string(started) != "start\n" {
		t.Errorf("the guest printed %q", started)
	}
	s.Expect(a.sublet("doctor"), "in "+s.stateHome+"\n")
	a.expectOldHistory(true)
}

func TestAHistoryOutlastsAPowerCutBeforeTheUpgradeAndIsForgottenWhole(t *testing.T) {
	s := newSite(t, network)
	before := s.boot("a", "id-a", "aa")
	before.storeOldHistory()
	before.leaveFrozenGuest()
	before.init.Kill()
	a := s.boot("a", "id-a", "aa")
	a.awaitAgent(a.start("agent"))
	a.expectOldHistory(true)
	a.sublet("history", "forget")
	a.expectOldHistory(false)
	a.expectOldHistory(false, "--state-dir", s.stateHome)
}

func TestForgetErasesOneMachineAndNamesTheOthers(t *testing.T) {
	s := newSite(t, network)
	a, b := s.two()
	a.storeOldHistory()
	a.sublet("history", "import", "old.csv")
	b.sublet("history", "import", "old.csv")
	s.Expect(b.sublet("history", "forget"), "Erased the history in "+s.stateHome+"/machines/b.", "their own, in "+s.stateHome+".")
	b.expectOldHistory(false)
	a.expectOldHistory(true)
}

func TestAFolderThatIsNamedIsUsedAsItIs(t *testing.T) {
	s := newSite(t, network)
	a, b := s.two()
	a.storeOldHistory()
	a.sublet("pause")
	b.expectOldHistory(false)
	b.expectOldHistory(true, "--state-dir", s.stateHome)
	s.Must(os.WriteFile(s.Dir+"/named.toml", []byte(`state-dir = "~/.local/state/sublet"`), 0o644))
	b.expectOldHistory(true, "--config", "named.toml")
	s.Env = append(s.Env, "SUBLET_STATE_DIR="+s.stateHome)
	b.expectOldHistory(true)
}

func TestAMachineThatChangesKeepsItsFolder(t *testing.T) {
	for name, after := range map[string]struct{ mount, host, id, adapter string }{
		"renamed": {network, "new", "id-a", "aa"}, "reinstalled": {network, "a", "new", "aa"}, "replaced, with a local home": {localDisk, "new", "new", "bb"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, after.mount)
			a := s.boot("a", "id-a", "aa")
			a.storeOldHistory()
			a.stop(a.start("agent"), syscall.SIGTERM)
			a = s.boot(after.host, after.id, after.adapter)
			a.awaitAgent(a.start("agent"))
			a.expectOldHistory(true)
			s.Expect(a.sublet("doctor"), "in "+s.stateHome+"\n")
		})
	}
}

func TestAHubStaysWhereItIsAndAMachineKeepsItsToken(t *testing.T) {
	s := newSite(t, network)
	a, b := s.two()
	token := a.must(a.older("hub", "token", "create", "--enrol", "--name", "lab"))
	s.Must(os.WriteFile(s.Dir+"/lab.token", []byte(token), 0o644))
	hub := a.start("hub", "--listen", "127.0.0.1:0")
	hub.AwaitPrinted("with its data in " + s.stateHome + ".")
	_, rest, _ := strings.Cut(hub.Printed(), "The hub is at ")
	url, _, _ := strings.Cut(rest, ",")
	awaitEnrolled := func(name string) {
		testenv.Eventually(t, name+" to enrol", func() bool { return strings.Contains(a.sublet("hub", "token", "list", "--json"), `"`+name+`"`) })
	}
	old := a.Launch(a.older("agent", "--hub", url, "--token-file", "lab.token"))
	awaitEnrolled("a")
	a.stop(old, syscall.SIGTERM)

	b.start("agent", "--hub", url, "--token-file", "lab.token")
	awaitEnrolled("b")
	if got := a.awaitAgent(a.start("agent", "--hub", url)); got.Hub != url {
		t.Errorf("the first machine reports to %q", got.Hub)
	}
	refusal, _ := b.command(desk.Binary, "hub", "token", "list").CombinedOutput()
	s.Expect(string(refusal), "runs on another machine")
}
