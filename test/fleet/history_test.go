//go:build linux

package fleet

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"sublet/internal/hub/store"
	"sublet/internal/hubapi"
	"sublet/internal/model/lease"
	"sublet/internal/model/timeline"
	"sublet/test/desk"
	"sublet/test/testenv"
)

// lastMonth is a desk that was used every day, until yesterday.
func lastMonth(name string) timeline.Machine {
	past := testenv.Daily(time.Now().Truncate(time.Hour).Add(-30*timeline.Day), 29, 8*time.Hour)
	past.Name = name
	return past
}

func presencesAtHub(s *desk.Server) []string { return strings.Split(s.Sublet("hub", "export"), "\n") }

func TestASeededAgentAndAReinstalledOneTakeNothingFromTheHub(t *testing.T) {
	t.Parallel()
	if output, err := desk.New(t).Command("unshare", "-Urm", "mount", "-t", "tmpfs", "tmpfs", "/var/log").CombinedOutput(); err != nil {
		testenv.Missing(t, "cannot give an agent log-in records of its own: %s", output)
	}
	s := desk.NewServer(t)
	importTrace(s, timeline.Trace{lastMonth("desk")})
	flags, imported := s.Flags(hubapi.Agent, "desk"), presencesAtHub(s)
	// The owner logged in once a week, and stayed so for days.
	var logins testenv.Wtmp
	for week := 7; week > 0; week-- {
		at := time.Now().Truncate(time.Hour).Add(-time.Duration(week) * timeline.Week)
		logins.Login("tty7", "owner", at)
		logins.Logout("tty7", at.Add(3*timeline.Day))
	}
	for range 2 {
		m := &member{Desk: desk.New(t), name: "desk"}
		m.Env = slices.DeleteFunc(m.Env, func(s string) bool {
			return strings.HasPrefix(s, "SUBLET_PRESENCE") || strings.HasPrefix(s, "SUBLET_SEED")
		})
		m.Must(os.WriteFile(m.Dir+"/wtmp", logins, 0o644))
		const script = `mount -t tmpfs tmpfs /var/log && cp wtmp /var/log && exec "$@"`
		m.agent = m.Launch(m.Command("unshare", slices.Concat([]string{"-Urm", "sh", "-c", script, "sh", desk.Binary, "agent"}, flags)...))
		m.agent.AwaitPrinted("starts from this machine's log-ins")
		m.awaitHub()
		testenv.Eventually(t, "the seed to fill in the older weeks", func() bool {
			m.Sublet("history", "export")
			return presencesAtHub(s)[1] != imported[1]
		})
		m.agent.Signal(syscall.SIGTERM)
		m.agent.ExitStatus()
		// The first day may have been joined to a log-in that came before it.
		if missing := slices.DeleteFunc(slices.Clone(imported[2:]), func(row string) bool { return slices.Contains(presencesAtHub(s), row) }); len(missing) > 0 {
			t.Fatalf("the hub has lost or changed %q", missing)
		}
	}
}

func TestForgettingAndRevokingOutlastGoingBackToABackup(t *testing.T) {
	t.Parallel()
	// Each way moves the backup to where it will be started, and says whether the list is in reach.
	for way, goBack := range map[string]func(s *desk.Server, backup string) (listed bool){
		"over the database": func(*desk.Server, string) bool { return true },
		"with the folder lost": func(s *desk.Server, _ string) bool {
			s.Must(os.RemoveAll(s.State), os.Mkdir(s.State, 0o700))
			return true
		},
		"with all else lost": func(s *desk.Server, backup string) bool {
			lists, _ := filepath.Glob(filepath.Dir(backup) + "/erasures-*")
			s.Must(os.RemoveAll(s.State), os.Mkdir(s.State, 0o700), os.Remove(lists[0]))
			return false
		},
	} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			s := desk.NewServer(t)
			importTrace(s, timeline.Trace{lastMonth("desk"), lastMonth("gone"), lastMonth("kept")})
			m := join(t, "desk", s.Flags(hubapi.Agent, "desk")...)
			left, stayed := s.Flags(hubapi.User, "left"), s.Flags(hubapi.User, "stayed")
			s.Sublet("hub", "backup", "early.db")
			m.Sublet("history", "forget")
			s.Sublet("hub", "remove", "gone")
			s.Sublet("hub", "token", "revoke", "--name", "left")
			s.Process.Signal(syscall.SIGTERM)
			s.Process.ExitStatus()

			listed := goBack(s, s.Dir+"/early.db")
			s.Must(os.Rename(s.Dir+"/early.db", s.State+"/"+store.FleetFile))
			s.Serve()
			s.Expect(s.Fails(append([]string{"reserve", "list"}, left...)...), "was revoked")
			days := func(name string) int { return strings.Count(s.Sublet("hub", "export"), name+",") }
			if listed {
				s.Sublet(append([]string{"reserve", "list"}, stayed...)...)
				if days("desk")+days("gone") > 0 {
					t.Errorf("the hub has regained:\n%s", s.Sublet("hub", "export"))
				}
			} else {
				s.Process.AwaitPrinted("all tokens but the agents' are revoked")
			}
			testenv.Eventually(t, "the agent to have the hub forget", func() bool {
				m.Sublet("history", "export")
				return days("desk") == 0
			})
			if days("kept") != 29 {
				t.Errorf("%d days are left of the machine that erased nothing", days("kept"))
			}
		})
	}
}

func TestForgettingErasesTheSnapshot(t *testing.T) {
	t.Parallel()
	d := desk.New(t)
	hasSnapshot := func() bool {
		_, err := os.Stat(d.State + "/snapshot")
		return err == nil
	}
	for _, stopped := range []bool{false, true} {
		d.Sublet("resume")
		run := d.Start("run", "--", "sleep", "600")
		d.Await(lease.Lent)
		d.Sublet("back", "--in", "10s")
		d.Await(lease.Ready)
		if stopped {
			run.Signal(syscall.SIGTERM)
			run.ExitStatus()
		}
		before := hasSnapshot()
		d.Sublet("history", "forget")
		if !before || hasSnapshot() {
			t.Errorf("with the agent stopped %v, there was a snapshot: %v, and is one: %v", stopped, before, hasSnapshot())
		}
		if !stopped {
			run.Signal(syscall.SIGTERM)
			run.ExitStatus()
		}
	}
}

func TestAClockFarAheadSpoilsNoHistoryAndWinsNoJob(t *testing.T) {
	t.Parallel()
	s := desk.NewServer(t)
	importTrace(s, timeline.Trace{lastMonth("lab-1"), lastMonth("lab-2")})
	ahead := time.Date(2099, 1, 1, 9, 0, 0, 0, time.UTC)
	history := &timeline.Extract{From: ahead, Record: timeline.Record{Presences: timeline.Spans{{Start: ahead, End: ahead.Add(time.Hour)}}}}
	for name, clock := range map[string]time.Time{"lab-1": ahead.AddDate(7900, 0, 0), "lab-2": time.Now()} {
		status := hubapi.Status{State: lease.Lent, Engine: "hooks", Clock: clock, LastInput: time.Now()}
		_, err := s.Client(hubapi.Agent, name).Report(t.Context(), hubapi.Report{Status: status, History: history})
		s.Must(err)
	}
	s.Must(os.WriteFile(s.Dir+"/export.csv", []byte(s.Sublet("hub", "export")), 0o644))
	s.Sublet("forecast", "export.csv")
	if strings.Contains(read(s.Desk, "export.csv"), "2099") {
		t.Error("the hub has taken a presence in 2099")
	}
	admin := s.Client(hubapi.Admin, "root")
	made, err := admin.Reserve(t.Context(), hubapi.Request{Count: 1, Duration: timeline.Seconds(time.Hour)})
	_, second := admin.Reserve(t.Context(), hubapi.Request{Count: 1, Duration: timeline.Seconds(time.Hour)})
	s.Must(err)
	if made.Machines[0] != "lab-2" || hubapi.StatusOf(second) != http.StatusConflict {
		t.Errorf("it gave %v, and then %v", made.Machines, second)
	}
	s.Expect(get[hubapi.Fleet](t, admin, "/fleet").Attention[0].Attention[0], "Its clock says 9999-01-01", "timedatectl")
}
